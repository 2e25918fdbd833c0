#include "compiler/ops/kit/indices.h"

#include <inttypes.h>

#include "compiler/lower/known.h"
#include "compiler/lower/view.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/infer.h"

enum { MAX_INSPECTED_INDICES = 1 << 20 };

npu_term *npu_term_at_most(npu_lowering *l, npu_term *x, int64_t most, const char *what)
{
    return npu_term_trap(l, x, x, WHOLE(most + 1), npu_trap_of_range(l, what, 0, most));
}

const int64_t *npu_known_indices(npu_lowering *l, npu_value *indices, int64_t least, int64_t size)
{
    int64_t count = npu_value_count(indices);
    if (size > INT32_MAX)
        NPU_UNSUPPORTED(l, "it indexes %" PRId64 " positions; the limit is %d", size, INT32_MAX);
    if (count && !size)
        NPU_INVALID(l, "it indexes an empty axis");
    if (count > MAX_INSPECTED_INDICES || !npu_value_is_constant(l, indices))
        return NULL;
    const int64_t *known = npu_value_ints(l, indices, "its indices");
    for (int64_t i = 0; i < count; i++)
        if (known[i] < least || known[i] >= size)
            NPU_INVALID(l, "index %" PRId64 "%s", known[i],
                        npu_trap_of_range(l, "index", least, size - 1).after);
    return known;
}

npu_value *npu_ops_from_end(npu_lowering *l, npu_value *indices, int64_t size)
{
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    return npu_value_of(l, NPU_I32, &indices->shape,
                        CHOOSE(OP2(LT, index, WHOLE(0)), OP2(ADD, index, WHOLE(size)), index));
}

npu_value *npu_ops_indices(npu_lowering *l, npu_value *indices, int64_t size)
{
    if (npu_known_indices(l, indices, -size, size))
        return npu_ops_from_end(l, indices, size);
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    npu_term *from_end = OP2(ADD, index, WHOLE(size));
    index = npu_term_trap(l, index, from_end, WHOLE(2 * size),
                          npu_trap_of_range(l, "index", -size, size - 1));
    /* As an unsigned number, a negative index is the larger of the two. */
    return npu_value_of(l, NPU_I32, &indices->shape, OP2(MINU, index, from_end));
}

npu_value *npu_ops_indices_from_start(npu_lowering *l, npu_value *indices, int64_t size)
{
    if (npu_known_indices(l, indices, 0, size))
        return npu_ops_from_end(l, indices, size);
    npu_term *index = npu_value_term(l, indices, &indices->shape);
    return npu_value_of(l, NPU_I32, &indices->shape, npu_term_at_most(l, index, size - 1, "index"));
}

void npu_need_element_indices(const npu_node *node)
{
    const npu_shape *data = npu_input_shape(node, 0), *indices = npu_input_shape(node, 1);
    int axis = npu_node_own_axis(node, 0);
    npu_need_indices(node, 1);
    bool fits = indices->rank == data->rank;
    for (int d = 0; fits && d < data->rank; d++)
        fits = d == axis || indices->dims[d] <= data->dims[d];
    if (!fits)
        NPU_INVALID(node, "indices of shape %s do not fit data of shape %s off axis %d",
                    npu_shape_text(indices).text, npu_shape_text(data).text, axis);
}

npu_shape npu_picked_shape(const npu_node *node, int first)
{
    const npu_shape *data = npu_input_shape(node, 0), *indices = npu_input_shape(node, 1);
    int last = indices->rank - 1;
    int64_t length = last < first ? 0 : indices->dims[last];
    bool fits = length >= 1 && length <= data->rank - first;
    for (int d = 0; fits && d < first; d++)
        fits = indices->dims[d] == data->dims[d];
    if (!fits)
        NPU_INVALID(node, "indices of shape %s do not fit data of shape %s",
                    npu_shape_text(indices).text, npu_shape_text(data).text);
    npu_need_indices(node, 1);
    if (npu_shape_product(data, first, first + (int)length) > INT32_MAX)
        NPU_UNSUPPORTED(node, "it indexes more than %d positions", INT32_MAX);
    npu_shape shape = npu_shape_without(indices, 1U << last);
    for (int d = first + (int)length; d < data->rank; d++)
        npu_shape_insert(node->scope, &shape, shape.rank, data->dims[d]);
    return shape;
}

npu_value *npu_ops_flat_indices(npu_lowering *l, const npu_shape *data, int first,
                                npu_value *indices)
{
    int last = indices->shape.rank - 1;
    int64_t length = indices->shape.dims[last];
    npu_value *flat = NULL;
    for (int i = 0; i < length; i++) {
        int64_t size = data->dims[first + i];
        npu_value *part = npu_ops_indices(l, npu_value_slice(l, indices, last, i, 1), size);
        if (flat)
            flat =
                npu_value_binary(l, NPU_IR_MUL, flat, npu_value_scalar(l, NPU_I32, (double)size));
        flat = flat ? npu_value_binary(l, NPU_IR_ADD, flat, part) : part;
    }
    return npu_ops_squeeze(l, flat, 1U << last);
}
