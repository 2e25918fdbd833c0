/* Det, by Gaussian elimination with partial pivoting, of all the matrices at once. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MATRIX, ROW, COLUMN };

static void infer_det(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK);
    if (x->dims[x->rank - 1] != x->dims[x->rank - 2])
        NPU_INVALID(node, "its input has shape %s; expected square matrices",
                    npu_shape_text(x).text);
    node->repetitions = x->dims[x->rank - 1];
    npu_give_shape(node, npu_shape_without(x, 3U << (x->rank - 2)));
}

static npu_term *magnitude(npu_lowering *l, npu_term *x)
{
    return FABS(x);
}

/* The pivot is 0 only if its whole column is. */
static npu_term *multiple_of_pivot(npu_lowering *l, npu_term *const *x)
{
    return CHOOSE(EQUAL(x[1], REAL(0)), REAL(0), FDIV(x[0], x[1]));
}

static npu_term *less_multiple(npu_lowering *l, npu_term *const *x)
{
    return FMA(FNEG(x[1]), x[2], x[0]);
}

/* Swapping rows changes the sign. */
static npu_term *times_pivot(npu_lowering *l, npu_term *const *x)
{
    return FMUL(x[0], CHOOSE(x[2], FNEG(x[1]), x[1]));
}

/* Gives the matrices less a row and a column, and multiplies `product` by the pivots. */
static npu_value *eliminate(npu_lowering *l, npu_value *a, npu_value **product)
{
    int64_t rest = a->shape.dims[ROW] - 1;
    npu_value *sizes = npu_ops_map(l, magnitude, npu_value_slice(l, a, COLUMN, 0, 1));
    npu_value *best = npu_ops_extreme_position(l, sizes, ROW, true, false);
    npu_value *top = npu_value_slice(l, a, ROW, 0, 1);
    npu_value *chosen =
        npu_ops_gather_elements(l, a, npu_value_broadcast(l, best, &top->shape), ROW);
    npu_value *pivot = npu_value_slice(l, chosen, COLUMN, 0, 1);
    *product = npu_ops_apply(l, NPU_F32, times_pivot, *product, pivot, best);
    npu_value *rows = npu_value_slice(l, npu_value_positions(l, rest + 1, 0, 2), 0, 1, rest);
    npu_value *others = npu_ops_where(l, npu_ops_compare(l, NPU_IR_EQ, rows, best), top,
                                      npu_value_slice(l, a, ROW, 1, rest));
    npu_value *factors = npu_ops_apply(l, NPU_F32, multiple_of_pivot,
                                       npu_value_slice(l, others, COLUMN, 0, 1), pivot, NULL);
    return npu_ops_apply(l, NPU_F32, less_multiple, npu_value_slice(l, others, COLUMN, 1, rest),
                         factors, npu_value_slice(l, chosen, COLUMN, 1, rest));
}

static npu_value *lower_det(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_value *a = npu_ops_retype(l, npu_ops_merge_axes(l, x, 0, x->shape.rank - 2), NPU_F32);
    npu_value *product = npu_value_broadcast(l, npu_value_scalar(l, NPU_F32, 1),
                                             &NPU_DIMS(a->shape.dims[MATRIX], 1, 1));
    while (a->shape.dims[ROW] > 1)
        a = eliminate(l, npu_value_share(l, a), &product);
    if (a->shape.dims[ROW])
        product = npu_value_binary(l, NPU_IR_FMUL, product, a);
    return npu_ops_retype(l, npu_value_reshape(l, product, &npu_result(l)->shape), x->type);
}

// clang-format off
const npu_operator npu_determinant_operators[] = {
    {"Det", infer_det, lower_det, .inputs = {1, 1, NPU_FLOATS, 1}},
    {0},
};
// clang-format on
