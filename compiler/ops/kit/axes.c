#include "compiler/ops/kit/axes.h"

#include "compiler/lower/reshape.h"
#include "compiler/lower/store.h"
#include "compiler/lower/view.h"
#include "compiler/lower/words.h"

npu_value *npu_ops_unsqueeze(npu_lowering *l, npu_value *x, int axis)
{
    npu_shape shape = x->shape;
    npu_shape_insert(l->scope, &shape, axis, 1);
    return npu_value_reshape(l, x, &shape);
}

npu_value *npu_ops_squeeze(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_shape shape = npu_shape_without(&x->shape, axes);
    return npu_value_reshape(l, x, &shape);
}

npu_value *npu_ops_flip(npu_lowering *l, const npu_value *x, unsigned axes)
{
    npu_walk walk = npu_walk_identity(x->shape.rank);
    for (int d = 0; d < x->shape.rank; d++) {
        if (axes >> d & 1) {
            walk.step[d] = -1;
            walk.origin[d] = x->shape.dims[d] - 1;
        }
    }
    return npu_value_walk(l, x, &x->shape, &walk);
}

npu_value *npu_ops_move_axis(npu_lowering *l, const npu_value *x, int from, int to)
{
    npu_order order = {0};
    for (int d = 0; d < x->shape.rank; d++) {
        int other = d - (d > to);
        order.axes[d] = (int8_t)(d == to ? from : other + (other >= from));
    }
    return npu_value_transpose(l, x, order);
}

npu_value *npu_ops_copy(npu_lowering *l, const npu_value *x)
{
    if (npu_is_pair(x->term)) {
        npu_value *low = npu_ops_copy(l, npu_words_low(l, x));
        return npu_words_join(l, x->type, low, npu_ops_copy(l, npu_words_high(l, x)), NPU_ANY_PAIR);
    }
    npu_value *copy = npu_value_new(l, x->type, &x->shape, npu_order_row_major());
    npu_value_store(l, copy, x);
    return copy;
}

npu_value *npu_ops_merge_axes(npu_lowering *l, npu_value *x, int first, int end)
{
    npu_shape shape = npu_shape_without(&x->shape, (1U << end) - (1U << first));
    npu_shape_insert(l->scope, &shape, first, npu_shape_product(&x->shape, first, end));
    return npu_value_reshape(l, x, &shape);
}

npu_value *npu_lower_reshape(npu_lowering *l)
{
    return npu_value_reshape(l, l->inputs[0], &npu_result(l)->shape);
}
