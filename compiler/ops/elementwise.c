/* Arithmetic and activations. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_term *quotient(npu_lowering *l, npu_term *const *x)
{
    npu_dtype type = l->inputs[0]->type;
    if (npu_dtype_is_float(type))
        return FDIV(x[0], x[1]);
    return npu_term_wrap(l, npu_term_divide(l, npu_operator_kind(l, type), x[0], x[1]), type);
}

static npu_term *relu(npu_lowering *l, npu_term *const *x)
{
    return npu_term_is_float(x[0]) ? npu_term2(l, NPU_IR_FMAXM, x[0], npu_term_float(l, 0))
                                   : npu_term2(l, NPU_IR_MAX, x[0], npu_term_int(l, 0));
}

static npu_term *clip_bound(npu_lowering *l, npu_term *input, const char *attribute)
{
    if (input || !NPU_ATTR(l->node, attribute, FLOAT))
        return input;
    return npu_term_float(l, npu_attr_float(l->node, attribute, 0));
}

static npu_term *clip(npu_lowering *l, npu_term *const *x)
{
    npu_ir_term_kind max = npu_operator_kind(l, l->inputs[0]->type);
    npu_ir_term_kind min = max == NPU_IR_FMAXM ? NPU_IR_FMINM
                           : max == NPU_IR_MAX ? NPU_IR_MIN
                                               : NPU_IR_MINU;
    npu_term *low = clip_bound(l, x[1], "min"), *high = clip_bound(l, x[2], "max");
    npu_term *raised = low ? npu_term2(l, max, x[0], low) : x[0];
    return high ? npu_term2(l, min, raised, high) : raised;
}

/* A normalization that is spelled out divides a whole row by one root, which is rounded anyway. */
static npu_value *lower_division(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *divisor = l->inputs[1];
    if (x->type != NPU_F32 || l->node->opset < 7 ||
        npu_value_count(divisor) >= npu_value_count(x) ||
        !npu_node_is(l->node->inputs.items[1]->producer, "Sqrt") ||
        npu_value_is_constant(l, divisor))
        return npu_lower_binary(l);
    return npu_value_binary(
        l, NPU_IR_FMUL, x,
        npu_value_binary(l, NPU_IR_FDIV, npu_value_scalar(l, NPU_F32, 1), divisor));
}

// clang-format off
#define SUMS (NPU_CHAINS | NPU_KEEPS_MASKS)
#define BINARY(name, lower, traits) \
    name, NULL, lower, {2, 2, NPU_NUMBERS, 2}, "axis broadcast", NPU_EPILOGUE | NPU_WIDE | (traits)

const npu_operator npu_elementwise_operators[] = {
    {BINARY("Add", npu_lower_arithmetic, SUMS | NPU_COMMUTES), NPU_KINDS(FADD, ADD, ADD)},
    {BINARY("Sub", npu_lower_arithmetic, SUMS), NPU_KINDS(FSUB, SUB, SUB)},
    {BINARY("Mul", npu_lower_arithmetic, SUMS | NPU_COMMUTES), NPU_KINDS(FMUL, MUL, MUL)},
    {BINARY("Div", lower_division, 0), NPU_KINDS(FDIV, DIV, DIVU), .with.formula = quotient},
    {"Sum", NULL, npu_lower_arithmetic, {1, NPU_MANY, NPU_FLOATS, NPU_MANY}, .traits = SUMS, NPU_KINDS(FADD, ADD, ADD)},
    {"Relu", NULL, npu_lower_formula, {1, 1, NPU_FLOATS | NPU_SIGNED, 1}, .traits = NPU_EPILOGUE | NPU_WIDE,
     .with.formula = relu},
    {"Clip", NULL, npu_lower_formula, {1, 3, NPU_NUMBERS, 3}, "min max", NPU_EPILOGUE | NPU_WIDE,
     NPU_KINDS(FMAXM, MAX, MAXU), .with.formula = clip},
    {0},
};
// clang-format on
