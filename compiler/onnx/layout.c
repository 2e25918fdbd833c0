/* Arithmetic on shapes, and the order of axes in memory. */
#include <stdlib.h>

#include "compiler/onnx/tensor.h"
#include "compiler/onnx/value.h"

npu_order npu_order_row_major(void)
{
    npu_order order;
    for (int d = 0; d < NPU_MAX_RANK; d++)
        order.axes[d] = (int8_t)d;
    return order;
}

npu_order npu_order_channels_last(int rank)
{
    npu_order order = npu_order_row_major();
    for (int d = 1; d < rank; d++)
        order.axes[d] = (int8_t)(d + 1 < rank ? d + 1 : 1);
    return order;
}

npu_order npu_order_by_falling(const int64_t *keys, int rank)
{
    npu_order order = npu_order_row_major();
    for (int d = 1; d < rank; d++) {
        int at = d;
        for (; at > 0 && keys[order.axes[at - 1]] < keys[d]; at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = (int8_t)d;
    }
    return order;
}

/* The view that moves along most axes leads; of those, one that the device itself laid out. */
static const npu_view *leading_view(npu_lowering *l, const npu_value *value)
{
    npu_term_list terms = npu_term_flatten(l, value->term);
    const npu_view *leader = NULL;
    int best = -1;
    for (size_t i = 0; i < terms.count; i++) {
        const npu_view *view = terms.items[i]->view;
        if (!view)
            continue;
        const npu_storage *storage = l->storages.items[view->storage];
        int score = storage->varies + (storage->varies && storage->buffer.kind != NPU_IR_INPUT);
        for (int d = 0; d < value->shape.rank; d++)
            score += value->shape.dims[d] > 1 && view->strides[d] ? 3 : 0;
        if (score > best) {
            best = score;
            leader = view;
        }
    }
    return leader;
}

npu_order npu_order_of(npu_lowering *l, const npu_value *value)
{
    const npu_view *leader = leading_view(l, value);
    int64_t keys[NPU_MAX_RANK], key = INT64_MAX;
    for (int d = 0; d < value->shape.rank; d++) {
        /* An axis with no stride stays behind the one before it. */
        if (leader && leader->strides[d])
            key = llabs(leader->strides[d]);
        keys[d] = key;
    }
    return npu_order_by_falling(keys, value->shape.rank);
}

npu_shape npu_shape_common(npu_lowering *l, const npu_shape *a, const npu_shape *b)
{
    npu_shape common = a->rank >= b->rank ? *a : *b;
    const npu_shape *other = a->rank >= b->rank ? b : a;
    for (int d = 0; d < other->rank; d++) {
        int64_t *dim = &common.dims[common.rank - other->rank + d];
        if (*dim == 1)
            *dim = other->dims[d];
        else if (other->dims[d] != 1 && other->dims[d] != *dim)
            NPU_INVALID(l, "shapes %s and %s do not broadcast", npu_shape_text(a).text,
                        npu_shape_text(b).text);
    }
    npu_onnx_check_shape(l->scope, &common);
    return common;
}

int64_t npu_shape_product(const npu_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int d = first; d < end; d++)
        product *= shape->dims[d];
    return product;
}

void npu_shape_insert(npu_lowering *l, npu_shape *shape, int axis, int64_t size)
{
    npu_onnx_check_rank(l->scope, (size_t)shape->rank + 1);
    for (int d = shape->rank++; d > axis; d--)
        shape->dims[d] = shape->dims[d - 1];
    shape->dims[axis] = size;
}

npu_shape npu_shape_without(const npu_shape *shape, unsigned axes)
{
    npu_shape rest = {0};
    for (int d = 0; d < shape->rank; d++)
        if (!(axes >> d & 1))
            rest.dims[rest.rank++] = shape->dims[d];
    return rest;
}
