#include "compiler/lower/value.h"

#include <stdlib.h>

#include "base/low_bit.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/narrow.h"

npu_value *npu_value_wrap(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term)
{
    return npu_copy(l->scope, &(npu_value){type, *shape, .term = term}, 1, sizeof(npu_value));
}

npu_value *npu_value_scalar(npu_lowering *l, npu_dtype type, double number)
{
    npu_term *term = npu_dtype_is_float(type) ? npu_term_float(l, number)
                                              : npu_term_int(l, (int32_t)(int64_t)number);
    return npu_value_wrap(l, type, &(npu_shape){0}, term);
}

npu_view npu_dense_view(const npu_shape *shape, npu_order order)
{
    npu_view view = {0};
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        view.strides[order.axes[i]] = stride;
        stride *= npu_max(shape->dims[order.axes[i]], 1);
    }
    return view;
}

npu_value *npu_value_new(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_order order)
{
    npu_storage *storage = NPU_NEW(l->scope, npu_storage, 1);
    storage->buffer.name = l->origin == NPU_IR_NONE ? "" : l->node->label;
    storage->buffer.type = npu_narrow_type(type);
    storage->buffer.count = npu_check_shape(l->scope, shape);
    npu_view view = npu_dense_view(shape, order);
    view.storage = (int32_t)l->storages.count;
    NPU_PUSH(l->scope, &l->storages, storage);
    return npu_value_wrap(l, type, shape, npu_term_load(l, &view, npu_dtype_is_float(type)));
}

npu_value *npu_value_varying(npu_lowering *l, npu_dtype type, const npu_shape *shape)
{
    npu_value *value = npu_value_new(l, type, shape, npu_order_row_major());
    npu_value_storage(l, value)->varies = true;
    return value;
}

void npu_storage_make_constant(npu_storage *storage, const char *name, npu_ir_constant *constant)
{
    storage->buffer.name = name ? name : storage->buffer.name;
    storage->buffer.kind = NPU_IR_CONSTANT;
    storage->buffer.constant = constant;
}

npu_value *npu_value_word_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                                   npu_ir_constant *constant)
{
    npu_value *value = npu_value_new(l, npu_dtype_holder(npu_ir_constant_type(constant)), shape,
                                     npu_order_row_major());
    npu_storage_make_constant(npu_value_storage(l, value), name, constant);
    return value;
}

npu_storage *npu_value_storage(const npu_lowering *l, const npu_value *view)
{
    return l->storages.items[view->term->view->storage];
}

npu_dtype npu_stored_type(const npu_storage *storage)
{
    const npu_ir_buffer *buffer = &storage->buffer;
    npu_dtype type = buffer->constant ? npu_ir_constant_type(buffer->constant) : buffer->type;
    return npu_dtype_is_low_bit(type) ? type : buffer->type;
}

bool npu_value_is_view(const npu_lowering *l, const npu_value *value)
{
    return value->term->view &&
           npu_value_storage(l, value)->buffer.type == npu_narrow_type(value->type);
}

bool npu_value_is_constant(npu_lowering *l, const npu_value *value)
{
    npu_term_list terms = npu_term_flatten(l, value->term);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->view && l->storages.items[terms.items[i]->view->storage]->varies)
            return false;
    return true;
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
