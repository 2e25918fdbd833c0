#include "compiler/lower/memory.h"

#include "compiler/lower/fit.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/step.h"
#include "compiler/lower/words.h"

struct npu_arrangement {
    npu_value source;
    npu_order order;
    npu_value *copy;
    const npu_body *body; /* in which it was made */
};

typedef npu_value *word_change(npu_lowering *l, npu_value *word, npu_order order);

static npu_value *change_words(npu_lowering *l, const npu_value *pair, word_change *change,
                               npu_order order)
{
    npu_value *low = change(l, npu_words_low(l, pair), order);
    npu_value *high =
        npu_pair_is_short(pair->term) ? NULL : change(l, npu_words_high(l, pair), order);
    return npu_words_join(l, pair->type, low, high, pair->term->bounds);
}

bool npu_term_is_cheap(const npu_term *term)
{
    if (npu_is_pair(term))
        return npu_term_is_cheap(term->operands[0]) &&
               (!term->operands[1] || npu_term_is_cheap(term->operands[1]));
    return npu_term_is_leaf(term) || term->kind == NPU_TERM_DEQUANTIZE;
}

npu_value *npu_value_materialize_as(npu_lowering *l, npu_value *value, npu_order order)
{
    if (!npu_is_pair(value->term))
        return npu_value_spill(l, value, order);
    value->term = change_words(l, value, npu_value_materialize_as, order)->term;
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
    if (!npu_term_is_cheap(value->term))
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
    npu_storage_make_constant(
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
    npu_view dense = npu_dense_view(&value->shape, order);
    if (same_strides(&value->shape, value->term->view, &dense))
        return value;
    npu_storage *source = npu_value_storage(l, value);
    if (is_arrangement(source->copied, value, order) &&
        (!source->varies || source->copied->body == l->body))
        return source->copied->copy;
    npu_value *copy = npu_value_new(l, value->type, &value->shape, order);
    if (source->varies)
        npu_step_map(l, copy, value, 0);
    else
        copy_constant(l, copy, value, order);
    npu_arrangement done = {*value, order, copy, l->body};
    source->copied = npu_copy(l->scope, &done, 1, sizeof done);
    return copy;
}

npu_value *npu_value_broadcast(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    if (npu_shape_equal(&value->shape, shape))
        return value;
    npu_shape_need_broadcast(l->scope, &value->shape, shape);
    int added = shape->rank - value->shape.rank;
    npu_walk walk = {0};
    for (int d = 0; d < value->shape.rank; d++)
        npu_walk_move(&walk, added + d, d, value->shape.dims[d] == shape->dims[added + d]);
    if (npu_shape_count(shape) > npu_value_count(value))
        npu_value_share(l, value);
    return npu_value_walk(l, value, shape, &walk);
}
