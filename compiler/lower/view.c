#include "compiler/lower/view.h"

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

npu_value *npu_value_restride(npu_lowering *l, const npu_value *value, const npu_shape *shape)
{
    return change_views(l, value, shape, reshape_view, NULL);
}

/* Each run is contiguous. A channel shuffle thus leaves the channels last. */
npu_order npu_order_for_reshape(npu_lowering *l, const npu_value *value, const npu_shape *shape)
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
