#include "compiler/backend/kernel.h"

#include <assert.h>

static bool walked_as_one(const npu_kernel *kernel, int outer, int inner)
{
    int64_t extent = kernel->extent[inner];
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_pattern_dim *dims = kernel->operands[i].dims;
        if (kernel->operands[i].type && (dims[outer].stride != dims[inner].stride * extent ||
                                         dims[outer].guard != dims[inner].guard ||
                                         dims[outer].step != dims[inner].step * extent))
            return false;
    }
    return true;
}

static void copy_dim(npu_kernel *kernel, int to, const npu_kernel *source, int from, int64_t extent)
{
    kernel->extent[to] = extent;
    kernel->role[to] = source->role[from];
    for (int i = 0; i < NPU_OPERANDS; i++)
        kernel->operands[i].dims[to] = source->operands[i].dims[from];
}

void npu_kernel_simplify(npu_kernel *kernel)
{
    int latest[] = {-1, -1, -1, -1, -1}; /* by role */
    int rank = 0;
    for (int d = 0; d < kernel->rank; d++) {
        if (kernel->extent[d] == 1)
            continue;
        int *outer = &latest[kernel->role[d]];
        /* The parts of a reduction must agree on which PE holds which result. */
        bool may_merge = kernel->role[d] == NPU_IR_REDUCED_DIM || !npu_kernel_is_partial(kernel);
        if (may_merge && *outer >= 0 && walked_as_one(kernel, *outer, d)) {
            copy_dim(kernel, *outer, kernel, d, kernel->extent[*outer] * kernel->extent[d]);
        } else {
            *outer = rank;
            copy_dim(kernel, rank++, kernel, d, kernel->extent[d]);
        }
    }
    kernel->rank = rank;
}

void npu_kernel_put_last(npu_kernel *kernel, unsigned mask, int last)
{
    const npu_kernel given = *kernel;
    int to = 0;
    for (int place = 0; place < 3; place++)
        for (int d = 0; d < given.rank; d++)
            if (place == (d == last ? 2 : (int)(mask >> d & 1)))
                copy_dim(kernel, to++, &given, d, given.extent[d]);
}

bool npu_kernel_cut_strips(npu_kernel *kernel, int d, int64_t length)
{
    if (kernel->extent[d] % length || kernel->rank == NPU_IR_MAX_DIMS)
        return false;
    copy_dim(kernel, kernel->rank, kernel, d, length);
    kernel->role[kernel->rank++] = NPU_IN_STRIP;
    kernel->extent[d] /= length;
    for (int i = 0; i < NPU_OPERANDS && kernel->extent[d] > 1; i++) {
        kernel->operands[i].dims[d].stride *= (int32_t)length;
        kernel->operands[i].dims[d].step *= (int32_t)length;
    }
    return true;
}

unsigned npu_operands_moving(const npu_kernel *kernel, const npu_dims *dims)
{
    unsigned mask = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        for (int k = 0; kernel->operands[i].type && k < dims->count; k++) {
            const npu_pattern_dim *dim = &kernel->operands[i].dims[dims->at[k]];
            mask |= dim->stride || dim->guard ? 1u << i : 0;
        }
    }
    return mask;
}

npu_dims npu_kernel_dims(const npu_kernel *kernel, int role)
{
    npu_dims dims = {.points = 1};
    for (int d = 0; d < kernel->rank; d++) {
        if (kernel->role[d] == role) {
            dims.at[dims.count++] = d;
            dims.points *= kernel->extent[d];
        }
    }
    return dims;
}

void npu_operand_bound(npu_operand *operand, int d, int64_t extent)
{
    if (operand->dims[d].guard)
        return;
    assert(operand->guard_count < NPU_PATTERN_GUARDS);
    operand->guards[operand->guard_count++] = (npu_guard){0, (uint32_t)extent};
    operand->dims[d].guard = (int32_t)operand->guard_count;
    operand->dims[d].step = 1;
}

void npu_flow_start(npu_flow *flow, const npu_operand *operand, int lane_bits)
{
    npu_pattern *pattern = &flow->pattern;
    flow->address = operand->address;
    pattern->element_bytes = (uint32_t)npu_dtype_bytes(operand->type);
    pattern->lane_bits = (uint32_t)lane_bits;
    pattern->by_column = false;
    pattern->repeat = 1;
    pattern->lrm_pitch = pattern->element_bytes;
    pattern->pad = operand->pad;
    pattern->index_limit = operand->index_limit;
    pattern->index_stride = operand->index_stride;
    pattern->lanes.rank = pattern->groups.rank = pattern->inner.rank = 0;
    pattern->guard_count = operand->guard_count;
    for (uint32_t g = 0; g < operand->guard_count; g++)
        pattern->guards[g] = operand->guards[g];
}

void npu_flow_advance(npu_flow *flow, const npu_operand *operand, int d, int64_t index)
{
    const npu_pattern_dim *dim = &operand->dims[d];
    flow->address += index * dim->stride;
    if (dim->guard)
        flow->pattern.guards[dim->guard - 1].origin += (int32_t)(index * dim->step);
}

void npu_space_add(npu_space *space, const npu_operand *operand, int d, int64_t count,
                   int64_t scale)
{
    if (count == 1)
        return;
    assert(space->rank < NPU_SPACE_DIMS);
    const npu_pattern_dim *dim = &operand->dims[d];
    space->dims[space->rank++] = (npu_pattern_dim){(uint32_t)count, (int32_t)(dim->stride * scale),
                                                   dim->guard, (int32_t)(dim->step * scale)};
}

void npu_space_add_all(npu_space *space, const npu_operand *operand, const npu_kernel *kernel,
                       const npu_dims *dims)
{
    for (int i = 0; i < dims->count; i++)
        npu_space_add(space, operand, dims->at[i], kernel->extent[dims->at[i]], 1);
}
