/* The views that change a value's shape. */
#include <inttypes.h>
#include <stdlib.h>

#include "compiler/lower/quantize.h"

npu_walk npu_walk_identity(int rank)
{
    npu_walk walk = {0};
    for (int d = 0; d < rank; d++)
        npu_walk_move(&walk, d, d, 1);
    return walk;
}

/* Sets `to`, which starts with no strides, or returns false. */
typedef bool view_change(npu_view *to, const npu_shape *new_shape, const npu_view *from,
                         const npu_shape *old_shape, const npu_walk *walk);

/* The same expression over changed views, or NULL if one cannot be changed. */
static npu_value *change_views(npu_lowering *l, const npu_value *value, const npu_shape *shape,
                               view_change *change, const npu_walk *walk)
{
    npu_check_shape(l->scope, shape);
    npu_term_list terms = npu_term_flatten(l, value->term);
    npu_term *copies = NPU_NEW(l->scope, npu_term, terms.count);
    for (size_t i = 0; i < terms.count; i++) {
        npu_term *copy = &copies[i];
        *copy = *terms.items[i];
        for (int j = 0; j < 3 && copy->operands[j]; j++)
            copy->operands[j] = &copies[copy->operands[j]->place];
        if (!copy->view)
            continue;
        npu_view view = {.storage = copy->view->storage, .offset = copy->view->offset};
        if (npu_shape_count(shape) && !change(&view, shape, copy->view, &value->shape, walk))
            return NULL;
        copy->view = npu_copy(l->scope, &view, 1, sizeof view);
    }
    npu_value changed = {value->type, *shape, .term = &copies[terms.count - 1]};
    return npu_copy(l->scope, &changed, 1, sizeof changed);
}

static bool walk_view(npu_view *to, const npu_shape *new_shape, const npu_view *from,
                      const npu_shape *old_shape, const npu_walk *walk)
{
    for (int d = 0; d < old_shape->rank; d++)
        to->offset += walk->origin[d] * from->strides[d];
    for (int d = 0; d < new_shape->rank; d++) {
        int64_t step = new_shape->dims[d] > 1 ? walk->step[d] : walk->step[d] != 0;
        to->strides[d] = step * from->strides[walk->axis[d]];
    }
    return true;
}

npu_value *npu_value_walk(npu_lowering *l, const npu_value *value, const npu_shape *shape,
                          const npu_walk *walk)
{
    return change_views(l, value, shape, walk_view, walk);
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

npu_value *npu_value_transpose(npu_lowering *l, const npu_value *value, npu_order order)
{
    npu_shape shape = npu_shape_transposed(&value->shape, order);
    npu_walk walk = {0};
    for (int d = 0; d < shape.rank; d++)
        npu_walk_move(&walk, d, order.axes[d], 1);
    return npu_value_walk(l, value, &shape, &walk);
}

npu_value *npu_value_slice(npu_lowering *l, const npu_value *value, int axis, int64_t start,
                           int64_t count)
{
    npu_shape shape = value->shape;
    npu_walk walk = npu_walk_identity(shape.rank);
    shape.dims[axis] = count;
    walk.origin[axis] = start;
    return npu_value_walk(l, value, &shape, &walk);
}

/* A reshape pairs runs of old axes with runs of new ones that have as many elements. Given the ends
 * of one such pair, finds those of the next. Neither shape is empty. */
static bool next_runs(const npu_shape *old_shape, int *old_end, const npu_shape *new_shape,
                      int *new_end)
{
    int64_t old_size = 1, new_size = 1;
    while (old_size == 1 && *old_end < old_shape->rank)
        old_size = old_shape->dims[(*old_end)++];
    while (old_size != new_size) {
        if (new_size < old_size)
            new_size *= new_shape->dims[(*new_end)++];
        else
            old_size *= old_shape->dims[(*old_end)++];
    }
    return old_size > 1;
}

static bool reshape_view(npu_view *to, const npu_shape *new_shape, const npu_view *from,
                         const npu_shape *old_shape, const npu_walk *unused)
{
    (void)unused;
    int old_first = 0, old_end = 0, new_first = 0, new_end = 0;
    for (; next_runs(old_shape, &old_end, new_shape, &new_end);
         old_first = old_end, new_first = new_end) {
        int64_t stride = from->strides[old_end - 1];
        for (int d = old_first; d < old_end; d++)
            if (old_shape->dims[d] > 1 &&
                from->strides[d] != stride * npu_shape_product(old_shape, d + 1, old_end))
                return false;
        for (int d = new_first; d < new_end; d++)
            if (new_shape->dims[d] > 1)
                to->strides[d] = stride * npu_shape_product(new_shape, d + 1, new_end);
    }
    return true;
}

/* The layout nearest to the value's own in which each run is contiguous. A channel shuffle thus
 * leaves the channels last. */
static npu_order order_for_reshape(npu_lowering *l, const npu_value *value, const npu_shape *shape)
{
    npu_order own = npu_order_of(l, value);
    int64_t outerness[NPU_MAX_RANK] = {0}, keys[NPU_MAX_RANK] = {0};
    for (int i = 0; i < value->shape.rank; i++)
        outerness[own.axes[i]] = NPU_MAX_RANK - i;
    for (int first = 0, end = 0, new_end = 0; next_runs(&value->shape, &end, shape, &new_end);
         first = end) {
        int64_t innermost = NPU_MAX_RANK;
        for (int d = first; d < end; d++)
            if (value->shape.dims[d] > 1)
                innermost = npu_min(innermost, outerness[d]);
        for (int d = first; d < end; d++)
            keys[d] = innermost;
    }
    return npu_order_by_falling(keys, value->shape.rank);
}

npu_value *npu_value_reshape(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    if (npu_check_shape(l->scope, shape) != npu_value_count(value))
        NPU_INVALID(l, "shape %s cannot become %s", npu_shape_text(&value->shape).text,
                    npu_shape_text(shape).text);
    npu_value *reshaped = change_views(l, value, shape, reshape_view, NULL);
    if (reshaped)
        return reshaped;
    npu_quantized q;
    if (npu_quantized_match(l, &q, value))
        return npu_quantized_value(l, &q, npu_value_reshape(l, q.codes, shape));
    value = npu_value_arrange(l, value, order_for_reshape(l, value, shape));
    return change_views(l, value, shape, reshape_view, NULL);
}

npu_value *npu_value_align(npu_lowering *l, npu_value *value, int axis, int rank)
{
    npu_shape shape = npu_shape_aligned(l->scope, value->shape, axis, rank);
    return npu_value_reshape(l, value, &shape);
}

/* NULL unless all are quantized alike. */
static npu_value *concat_codes(npu_lowering *l, npu_value *const *parts, int count, int axis)
{
    npu_value **codes = NPU_NEW(l->scope, npu_value *, (size_t)count);
    npu_quantized first, q;
    if (!npu_quantized_match(l, &first, parts[0]))
        return NULL;
    for (int i = 0; i < count; i++) {
        if (!npu_quantized_match(l, &q, parts[i]) || q.codes->type != first.codes->type ||
            q.scale != first.scale || q.zero != first.zero)
            return NULL;
        codes[i] = q.codes;
    }
    return npu_quantized_value(l, &first, npu_value_concat(l, codes, count, axis));
}

npu_value *npu_value_concat(npu_lowering *l, npu_value *const *parts, int count, int axis)
{
    npu_shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++)
        npu_shape_join(l->scope, &shape, &parts[i]->shape, axis);
    if (count == 1)
        return parts[0];
    npu_value *whole = concat_codes(l, parts, count, axis);
    if (whole)
        return whole;
    const npu_value *largest = parts[0];
    for (int i = 1; i < count; i++)
        if (parts[i]->shape.dims[axis] > largest->shape.dims[axis])
            largest = parts[i];
    whole = npu_value_new(l, largest->type, &shape, npu_order_of(l, largest));
    npu_concatenation joins = {whole, NPU_NEW(l->scope, npu_value, (size_t)count), count, axis,
                               l->origin};
    npu_value_storage(l, whole)->joins = npu_copy(l->scope, &joins, 1, sizeof joins);
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        joins.parts[i] = *parts[i];
        int64_t size = parts[i]->shape.dims[axis];
        npu_value_store(l, npu_value_slice(l, whole, axis, start, size), parts[i]);
        start += size;
    }
    return whole;
}
