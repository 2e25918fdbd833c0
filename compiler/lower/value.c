#include "compiler/lower/value.h"

#include "compiler/ir/constant.h"
#include "compiler/lower/counted.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/narrow.h"
#include "compiler/lower/step.h"
#include "compiler/lower/words.h"

struct npu_arrangement {
    npu_value source;
    npu_order order;
    npu_value *copy;
};

static npu_value *wrap(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term)
{
    return npu_copy(l->scope, &(npu_value){type, *shape, .term = term}, 1, sizeof(npu_value));
}

static npu_term *largest_operand(npu_lowering *l, const npu_term *term)
{
    npu_term *largest = NULL;
    size_t most = 0;
    for (int i = 0; i < 3 && term->operands[i]; i++) {
        size_t size = npu_term_flatten(l, term->operands[i]).count;
        if (size > most) {
            most = size;
            largest = term->operands[i];
        }
    }
    return largest;
}

static void split_to_fit(npu_lowering *l, const npu_shape *shape, npu_term *term)
{
    npu_term_code code;
    while (!npu_term_encode(l, &code, term, shape)) {
        npu_term *part = term;
        do
            part = largest_operand(l, part);
        while (!npu_term_encode(l, &code, part, shape));
        npu_dtype part_type = npu_term_is_float(part) ? NPU_F32 : NPU_I32;
        /* In place, so that every use of the part sees the load. */
        *part = *npu_value_materialize(l, wrap(l, part_type, shape, part))->term;
    }
}

npu_value *npu_value_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term)
{
    npu_check_shape(l->scope, shape);
    if (l->count)
        npu_counted_spare_tail(l, term, shape);
    if (!npu_is_pair(term))
        split_to_fit(l, shape, term);
    for (int i = 0; npu_is_pair(term) && term->operands[i]; i++)
        split_to_fit(l, shape, term->operands[i]);
    return wrap(l, type, shape, term);
}

typedef npu_value *word_change(npu_lowering *l, npu_value *word, npu_order order);

static npu_value *change_words(npu_lowering *l, const npu_value *pair, word_change *change,
                               npu_order order)
{
    npu_value *low = change(l, npu_words_low(l, pair), order);
    npu_value *high =
        npu_pair_is_short(pair->term) ? NULL : change(l, npu_words_high(l, pair), order);
    return npu_words_join(l, pair->type, low, high, pair->term->bounds);
}

static bool is_cheap(const npu_term *term)
{
    if (npu_is_pair(term))
        return is_cheap(term->operands[0]) && (!term->operands[1] || is_cheap(term->operands[1]));
    return npu_term_is_leaf(term) || term->kind == NPU_TERM_DEQUANTIZE;
}

/* Of a value that is cheap. */
static bool is_one_element(const npu_value *value, const npu_term *term)
{
    if (npu_is_pair(term))
        return is_one_element(value, term->operands[0]) &&
               (!term->operands[1] || is_one_element(value, term->operands[1]));
    bool moves = !term->view && npu_value_count(value) != 1;
    for (int d = 0; term->view && d < value->shape.rank; d++)
        moves |= value->shape.dims[d] != 1 && term->view->strides[d] != 0;
    return !moves && npu_value_count(value) > 0;
}

static npu_term *immediate(npu_lowering *l, const npu_value *value)
{
    npu_value *first = npu_value_walk(l, value, &(npu_shape){0}, &(npu_walk){0});
    if (npu_dtype_is_float(value->type))
        return npu_term_float(l, *npu_value_reals(l, first, "a constant"));
    int64_t number = *npu_value_ints(l, first, "a constant");
    return npu_is_pair(value->term) ? npu_pair_number(l, number) : npu_term_int(l, (int32_t)number);
}

npu_term *npu_value_term(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    bool is_literal = npu_term_is_leaf(value->term) && !value->term->view;
    bool is_constant = npu_value_is_constant(l, value);
    if (!is_cheap(value->term) && is_constant)
        npu_value_materialize(l, value);
    npu_value *broadcast = npu_value_broadcast(l, value, shape);
    return is_constant && !is_literal && is_one_element(value, value->term) ? immediate(l, value)
                                                                            : broadcast->term;
}

npu_value *npu_value_binary(npu_lowering *l, int kind, npu_value *a, npu_value *b)
{
    npu_shape shape = npu_shape_common(l->scope, &a->shape, &b->shape);
    npu_term *left = npu_value_term(l, a, &shape);
    npu_term *right = npu_value_term(l, b, &shape);
    return npu_value_of(l, a->type, &shape, npu_term2(l, kind, left, right));
}

npu_value *npu_value_scalar(npu_lowering *l, npu_dtype type, double number)
{
    npu_term *term = npu_dtype_is_float(type) ? npu_term_float(l, number)
                                              : npu_term_int(l, (int32_t)(int64_t)number);
    return wrap(l, type, &(npu_shape){0}, term);
}

static npu_view dense_view(const npu_shape *shape, npu_order order)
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
    npu_view view = dense_view(shape, order);
    view.storage = (int32_t)l->storages.count;
    NPU_PUSH(l->scope, &l->storages, storage);
    return wrap(l, type, shape, npu_term_load(l, &view, npu_dtype_is_float(type)));
}

npu_value *npu_value_varying(npu_lowering *l, npu_dtype type, const npu_shape *shape)
{
    npu_value *value = npu_value_new(l, type, shape, npu_order_row_major());
    npu_value_storage(l, value)->varies = true;
    return value;
}

static void make_constant(npu_storage *storage, const char *name, npu_ir_constant *constant)
{
    storage->buffer.name = name ? name : storage->buffer.name;
    storage->buffer.kind = NPU_IR_CONSTANT;
    storage->buffer.constant = constant;
}

npu_value *npu_value_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant)
{
    npu_dtype type = npu_ir_constant_type(constant);
    if (npu_dtype_bytes(type) == 8)
        return npu_words_constant(l, name, shape, constant);
    npu_value *value = npu_value_new(l, type, shape, npu_order_row_major());
    make_constant(npu_value_storage(l, value), name, constant);
    return value;
}

npu_value *npu_value_list(npu_lowering *l, npu_dtype type, int64_t count, const void *elements)
{
    return npu_value_constant(l, NULL, &(npu_shape){1, {count}},
                              npu_ir_constant_borrow(l->scope, type, count, elements));
}

void npu_value_store(npu_lowering *l, const npu_value *to, const npu_value *from)
{
    if (npu_is_pair(to->term)) {
        npu_step_map(l, npu_words_low(l, to), npu_words_low(l, from), 0);
        npu_step_map(l, npu_words_high(l, to), npu_words_high(l, from), 0);
    } else {
        npu_step_map(l, to,
                     npu_is_pair(from->term)
                         ? npu_words_narrow(l, npu_copy(l->scope, from, 1, sizeof *from))
                         : from,
                     0);
    }
}

npu_storage *npu_value_storage(const npu_lowering *l, const npu_value *view)
{
    return l->storages.items[view->term->view->storage];
}

/* Whether it is in memory, with its own type. Its term is then a load. */
static bool is_view(const npu_lowering *l, const npu_value *value)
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

npu_value *npu_value_materialize_as(npu_lowering *l, npu_value *value, npu_order order)
{
    if (is_view(l, value))
        return value;
    if (npu_is_pair(value->term)) {
        value->term = change_words(l, value, npu_value_materialize_as, order)->term;
        return value;
    }
    npu_value *memory = npu_value_new(l, value->type, &value->shape, order);
    npu_value_store(l, memory, value);
    value->term = memory->term;
    return value;
}

npu_value *npu_value_materialize(npu_lowering *l, npu_value *value)
{
    return npu_value_materialize_as(l, value, npu_order_of(l, value));
}

npu_value *npu_value_share(npu_lowering *l, npu_value *value)
{
    return npu_value_share_as(l, value, npu_order_of(l, value));
}

npu_value *npu_value_share_as(npu_lowering *l, npu_value *value, npu_order order)
{
    if (!is_cheap(value->term))
        npu_value_materialize_as(l, value, order);
    npu_term_list terms = npu_term_flatten(l, value->term);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->view)
            l->storages.items[terms.items[i]->view->storage]->shared = true;
    return value;
}

static bool same_strides(const npu_shape *shape, const npu_view *a, const npu_view *b)
{
    for (int d = 0; d < shape->rank; d++)
        if (shape->dims[d] > 1 && a->strides[d] != b->strides[d])
            return false;
    return true;
}

static bool is_arrangement(const npu_arrangement *done, const npu_value *value, npu_order order)
{
    size_t rank = (size_t)value->shape.rank;
    return done && done->source.shape.rank == value->shape.rank &&
           done->source.type == value->type &&
           memcmp(done->source.shape.dims, value->shape.dims, rank * sizeof(int64_t)) == 0 &&
           memcmp(done->order.axes, order.axes, rank) == 0 &&
           done->source.term->view->offset == value->term->view->offset &&
           same_strides(&value->shape, done->source.term->view, value->term->view);
}

static void copy_constant(npu_lowering *l, const npu_value *to, const npu_value *from,
                          npu_order order)
{
    npu_storage *source = npu_value_storage(l, from), *copy = npu_value_storage(l, to);
    const npu_value *walked = npu_value_transpose(l, from, order);
    const npu_view *view = walked->term->view;
    npu_ir_constant *constant = npu_fold_storage(l, source);
    make_constant(
        copy, source->buffer.name,
        npu_ir_constant_view(l->scope, constant, &walked->shape, view->strides, view->offset));
    copy->viewed = source;
    npu_fold_limit_depth(l, copy, source->fold_depth + 1);
}

npu_value *npu_value_arrange(npu_lowering *l, npu_value *value, npu_order order)
{
    npu_value_materialize_as(l, value, order);
    if (npu_is_pair(value->term))
        return change_words(l, value, npu_value_arrange, order);
    npu_view dense = dense_view(&value->shape, order);
    if (same_strides(&value->shape, value->term->view, &dense))
        return value;
    npu_storage *source = npu_value_storage(l, value);
    if (is_arrangement(source->copied, value, order))
        return source->copied->copy;
    npu_value *copy = npu_value_new(l, value->type, &value->shape, order);
    if (source->varies)
        npu_value_store(l, copy, value);
    else
        copy_constant(l, copy, value, order);
    npu_arrangement done = {*value, order, copy};
    source->copied = npu_copy(l->scope, &done, 1, sizeof done);
    return copy;
}
