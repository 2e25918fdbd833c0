#include "compiler/sizes/parts.h"

#include "compiler/lower/counted.h"
#include "compiler/ops/ops.h"

/* Its result comes with its shape and its numbers. Its inputs are what those are computed from. */
static void infer_sizes(npu_node *node)
{
    npu_give(node, 0, NPU_I64, node->outputs.items[0]->shape);
}

static npu_value *lower_sizes(npu_lowering *l)
{
    const npu_edge *result = npu_result(l);
    int count = (int)npu_edge_count(result);
    npu_value **elements = NPU_NEW(l->scope, npu_value *, (size_t)count);
    npu_bounds range = {0};
    for (int i = 0; i < count; i++) {
        npu_value *size = npu_lower_dimension(l, result->numbers[i]);
        range = npu_bounds_union(range, size->term->bounds);
        elements[i] = npu_ops_unsqueeze(l, npu_words_narrow(l, size), 0);
        elements[i] = npu_ops_retype(l, elements[i], NPU_I32);
    }
    npu_value *all = npu_value_reshape(l, npu_value_concat(l, elements, count, 0), &result->shape);
    range = (npu_bounds){fmax(range.least, INT32_MIN), fmin(range.most, INT32_MAX)};
    return npu_words_join(l, NPU_I64, all, NULL, range);
}

/* Its other inputs are what its sizes are computed from, which must come first and stay. */
static npu_value *lower_counted(npu_lowering *l)
{
    return l->inputs[0];
}

static npu_value *lower_fill_tail(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *fill = l->inputs[2];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *places = npu_value_positions(l, x->shape.dims[axis], axis, x->shape.rank);
    npu_value *is_real = npu_ops_compare(l, NPU_IR_LT, places, l->inputs[1]);
    npu_quantized q;
    if (fill || !npu_quantized_match(l, &q, x))
        return npu_ops_where(l, is_real, x, fill ? fill : npu_value_scalar(l, x->type, 0));
    npu_value *zero = npu_value_scalar(l, q.codes->type, q.zero);
    return npu_quantized_value(l, &q, npu_ops_where(l, is_real, q.codes, zero));
}

/* Repeats the first place along the axis, if the size is 1. */
static npu_value *lower_spread(npu_lowering *l)
{
    npu_value *x = npu_value_share(l, l->inputs[0]);
    npu_value *is_one =
        npu_ops_compare(l, NPU_IR_EQ, l->inputs[1], npu_value_scalar(l, NPU_I32, 1));
    return npu_ops_where(l, is_one, npu_value_slice(l, x, npu_node_own_axis(l->node, 0), 0, 1), x);
}

/* An index into an axis of the second input's size, checked, and counted from the start. */
static npu_term *position(npu_lowering *l, npu_term *const *x)
{
    npu_term *from_end = OP2(ADD, x[0], x[1]);
    npu_trap trap = {"index ", NPU_SHOW_SIGNED, " is out of range of the size that its axis has"};
    return OP2(MINU, npu_term_trap(l, x[0], from_end, OP2(ADD, x[1], x[1]), trap), from_end);
}

/* The least number of steps that reach the limit. The quotient may have been rounded down to a
 * whole number, which the remainder shows. */
static npu_term *steps_to_limit(npu_lowering *l, npu_term *const *x)
{
    npu_term *span = FSUB(x[1], x[0]), *steps = OP1(FCEIL, FDIV(span, x[2]));
    npu_term *rest = FMUL(FMA(FNEG(steps), x[2], span), OP2(FCOPYSIGN, REAL(1), x[2]));
    steps = CHOOSE(FLT(REAL(0), rest), FADD(steps, REAL(1)), steps);
    return OP2(MAX, OP1(TO_INT, steps), WHOLE(0));
}

// clang-format off
const npu_operator npu_sizing_operators[] = {
    {"Sizes", infer_sizes, lower_sizes, {1, NPU_MANY, NPU_ANY_TYPE, 1}, .traits = NPU_CONVERTS},
    {"Counted", npu_infer_same, lower_counted, {1, NPU_MANY, NPU_ANY_TYPE, 1}, .traits = NPU_CONVERTS | NPU_KEEPS_RANGE},
    {"FillTail", npu_infer_same, lower_fill_tail, {2, 3, NPU_ANY_TYPE, 1}, "axis", NPU_VIEW, .data = 1 | 1 << 2},
    {"Spread", npu_infer_same, lower_spread, {2, 2, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_MOVES},
    {"Position", NULL, npu_lower_formula, {2, 2, NPU_INTEGERS, 1}, .with = {.formula = position, .gives = NPU_I64}},
    {"RangeSize", NULL, npu_lower_formula, {3, 3, NPU_FLOATS, 3}, .with = {.formula = steps_to_limit, .gives = NPU_I32}},
    {0},
};
// clang-format on
