#include "compiler/lower/compact.h"

#include <string.h>

#include "compiler/ir/packed.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/view.h"

static npu_value *view_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_view view)
{
    return npu_value_wrap(l, type, shape, npu_term_load(l, &view, npu_dtype_is_float(type)));
}

static npu_order with_last(int axis, int rank)
{
    npu_order order = npu_order_row_major();
    for (int d = axis; d < rank; d++)
        order.axes[d] = (int8_t)(d + 1 < rank ? d + 1 : axis);
    return order;
}

npu_value *npu_value_repeat_blocks(npu_lowering *l, npu_value *blocks, int axis, int64_t block,
                                   int64_t size)
{
    blocks = npu_value_arrange(l, blocks, with_last(axis, blocks->shape.rank));
    npu_storage *source = npu_value_storage(l, blocks);
    npu_shape runs = NPU_DIMS(source->buffer.count, block), shape = blocks->shape;
    npu_value *whole = npu_value_word_constant(
        l, source->buffer.name, &runs,
        npu_ir_constant_view(l->scope, npu_fold_storage(l, source), &runs, (int64_t[]){1, 0}, 0));
    npu_storage *storage = npu_value_storage(l, whole);
    npu_view view = *blocks->term->view;
    source->is_parameter = true;
    storage->viewed = source;
    storage->repeats = block;
    storage->compact = view.storage + 1;
    view.storage = whole->term->view->storage;
    view.offset *= block;
    for (int d = 0; d < shape.rank; d++)
        view.strides[d] = d == axis ? 1 : view.strides[d] * block;
    shape.dims[axis] = size;
    return view_of(l, blocks->type, &shape, view);
}

int64_t npu_compaction(const npu_storage *storage)
{
    return storage->repeats ? storage->repeats : npu_codes_per_byte(npu_stored_type(storage));
}

bool npu_view_is_in_runs(const npu_view *view, const npu_shape *shape, int axis, int64_t run)
{
    bool is = view->offset % run == 0;
    for (int d = 0; d < shape->rank; d++)
        is &= shape->dims[d] == 1 ||
              (d == axis ? view->strides[d] == 1 : view->strides[d] % run == 0);
    return is;
}

/* A table that is tied to a product's weight may be unpacked twice, but is stored once. */
static int32_t packed_storage(npu_lowering *l, const npu_storage *codes)
{
    npu_ir_constant *packed = npu_ir_constant_packed(l->scope, codes->buffer.constant);
    for (size_t i = 0; i < l->storages.count; i++) {
        const npu_ir_buffer *known = &l->storages.items[i]->buffer;
        if (known->constant == packed && known->type == codes->buffer.type)
            return (int32_t)i;
    }
    npu_value *bytes = npu_value_new(
        l, codes->buffer.type, &NPU_DIMS(npu_ir_constant_count(packed)), npu_order_row_major());
    npu_storage_make_constant(npu_value_storage(l, bytes), codes->buffer.name, packed);
    return bytes->term->view->storage;
}

npu_value *npu_value_compact(npu_lowering *l, const npu_value *view, int axis)
{
    npu_storage *storage = npu_value_storage(l, view);
    int64_t run = npu_compaction(storage);
    if (!storage->compact)
        storage->compact = packed_storage(l, storage) + 1;
    npu_view compact = {storage->compact - 1, view->term->view->offset / run, {0}};
    npu_shape shape = view->shape;
    for (int d = 0; d < shape.rank; d++)
        compact.strides[d] = d == axis ? 1 : view->term->view->strides[d] / run;
    shape.dims[axis] = npu_ceil_div(shape.dims[axis], run);
    return view_of(l, storage->buffer.type, &shape, compact);
}

typedef struct {
    npu_ir_constant *source;
    size_t rows, skipped, length, size; /* the last three in bytes */
} filling;

static void fill_out(npu_scope *scope, void *elements, const void *context)
{
    const filling *from = context;
    const uint8_t *source = (const uint8_t *)npu_ir_constant_bytes(scope, from->source);
    memset(elements, 0, from->rows * from->size);
    for (size_t row = 0; row < from->rows; row++)
        memcpy((uint8_t *)elements + row * from->size, source + from->skipped + row * from->length,
               from->length);
}

/* `dense` is a constant in that order. */
static npu_value *filled_out(npu_lowering *l, const npu_value *dense, npu_order order, int64_t size)
{
    npu_storage *source = npu_value_storage(l, dense);
    npu_shape shape = dense->shape;
    int64_t *length = &shape.dims[order.axes[shape.rank - 1]], bytes = npu_dtype_bytes(dense->type);
    filling from = {npu_fold_storage(l, source), (size_t)(npu_value_count(dense) / *length),
                    (size_t)(dense->term->view->offset * bytes), (size_t)(*length * bytes),
                    (size_t)(size * bytes)};
    *length = size;
    npu_value *copy = npu_value_new(l, dense->type, &shape, order);
    npu_value_storage(l, copy)->viewed = source;
    npu_storage_make_constant(npu_value_storage(l, copy), source->buffer.name,
                              npu_ir_constant_computed(l->scope, npu_stored_type(source),
                                                       npu_shape_count(&shape), fill_out,
                                                       npu_copy(l->scope, &from, 1, sizeof from)));
    return copy;
}

npu_value *npu_value_pack(npu_lowering *l, npu_value *codes, npu_order order, int64_t size)
{
    int axis = order.axes[codes->shape.rank - 1];
    codes = npu_value_arrange(l, codes, order);
    int64_t run = npu_compaction(npu_value_storage(l, codes));
    if (size != codes->shape.dims[axis] || codes->term->view->offset % run)
        codes = filled_out(l, codes, order, size);
    return run > 1 ? npu_value_compact(l, codes, axis) : codes;
}

/* Of bytes that are repeated along their last axis, once for each code. */
static npu_value *pick_codes(npu_lowering *l, npu_value *bytes, npu_dtype type)
{
    int bits = npu_dtype_bits(type);
    npu_value *shifts = npu_value_progression(
        l, (npu_progression){NPU_I32, npu_codes_per_byte(type), 32 - bits, -bits});
    npu_term *high = npu_value_binary(l, NPU_IR_SHL, bytes, shifts)->term;
    return npu_value_of(l, bytes->type, &bytes->shape,
                        npu_term2(l, bytes->type == NPU_I8 ? NPU_IR_SHR : NPU_IR_SHRU, high,
                                  npu_term_int(l, 32 - bits)));
}

npu_value *npu_value_expand(npu_lowering *l, npu_value *compact, const npu_storage *like,
                            int64_t size)
{
    npu_shape runs = compact->shape, joined = compact->shape;
    int last = runs.rank - 1;
    npu_shape_insert(l->scope, &runs, runs.rank, 1);
    npu_value *whole = npu_value_reshape(l, compact, &runs);
    runs.dims[last + 1] = npu_compaction(like);
    joined.dims[last] *= runs.dims[last + 1];
    whole = npu_value_broadcast(l, whole, &runs);
    if (!like->repeats)
        whole = pick_codes(l, whole, npu_stored_type(like));
    whole = npu_value_arrange(l, whole, npu_order_row_major());
    return npu_value_slice(l, npu_value_reshape(l, whole, &joined), last, 0, size);
}
