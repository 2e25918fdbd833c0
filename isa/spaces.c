#include "isa/spaces.h"

static void append(npu_space *space, npu_pattern_dim dim)
{
    if (dim.count == 1)
        return;
    npu_pattern_dim *slower = space->rank ? &space->dims[space->rank - 1] : NULL;
    if (slower && !slower->guard && !dim.guard && slower->stride == (int64_t)dim.count * dim.stride)
        *slower = (npu_pattern_dim){.count = slower->count * dim.count, .stride = dim.stride};
    else
        space->dims[space->rank++] = dim;
}

void npu_space_simplify(npu_space *simple, const npu_space *space)
{
    simple->rank = 0;
    for (uint32_t d = 0; d < space->rank; d++)
        append(simple, space->dims[d]);
}

int npu_space_cut(npu_space *slower, npu_space *faster, const npu_space *inner, uint32_t columns)
{
    int divisions = 0;
    slower->rank = faster->rank = 0;
    for (uint32_t d = 0; d < inner->rank; d++) {
        npu_pattern_dim dim = inner->dims[d];
        if (columns == 1) {
            append(faster, dim);
        } else if (columns % dim.count == 0) {
            columns /= dim.count;
            append(slower, dim);
        } else if (dim.count % columns == 0) {
            dim.count /= columns;
            append(slower, (npu_pattern_dim){columns, (int32_t)((uint32_t)dim.stride * dim.count),
                                             dim.guard, dim.step});
            append(faster, dim);
            columns = 1;
            divisions++;
        } else {
            return -1;
        }
    }
    return divisions;
}
