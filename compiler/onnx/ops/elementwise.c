/* Arithmetic and activations. */
#include "compiler/onnx/ops/formula.h"

static npu_dtype result_type(npu_lowering *l)
{
    npu_dtype gives = npu_operator_current(l)->with.gives;
    return gives ? gives : npu_node_input(l, 0)->type;
}

npu_value *npu_lower_formula(npu_lowering *l)
{
    return npu_ops_apply(l, result_type(l), npu_operator_current(l)->with.formula, l->inputs[0],
                         npu_node_optional(l, 1), npu_node_optional(l, 2));
}

/* Before opset 7, `axis` says where the second operand's first axis falls. */
npu_value *npu_ops_second_operand(npu_lowering *l)
{
    npu_value *b = npu_node_input(l, 1);
    int rank = l->inputs[0]->shape.rank;
    if (!npu_attr_int(l, "broadcast", 0) || !NPU_ATTR(l, "axis", INT) || !b->shape.rank)
        return b;
    return npu_value_align(l, b, npu_node_axis(l, npu_attr_int(l, "axis", 0), rank), rank);
}

npu_value *npu_lower_binary(npu_lowering *l)
{
    return npu_ops_apply(l, result_type(l), npu_operator_current(l)->with.formula, l->inputs[0],
                         npu_ops_second_operand(l), NULL);
}

npu_value *npu_lower_arithmetic(npu_lowering *l)
{
    npu_value *result = l->inputs[0];
    npu_dtype type = result->type;
    int count = npu_operator_current(l)->inputs.most == NPU_MANY ? l->input_count : 2;
    for (int i = 1; i < count; i++) {
        npu_value *next = i == 1 ? npu_ops_second_operand(l) : l->inputs[i];
        result = npu_value_binary(l, npu_operator_kind(l, type), result, next);
    }
    return npu_value_of(l, result_type(l), &result->shape,
                        npu_term_wrap(l, result->term, result_type(l)));
}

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
    if (input || !NPU_ATTR(l, attribute, FLOAT))
        return input;
    return npu_term_float(l, npu_attr_float(l, attribute, 0));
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

// clang-format off
const npu_operator npu_elementwise_operators[] = {
    {"Add", npu_lower_arithmetic, {2, NPU_NUMBERS, 2}, "axis broadcast", {NPU_KINDS(FADD, ADD, ADD)}},
    {"Sub", npu_lower_arithmetic, {2, NPU_NUMBERS, 2}, "axis broadcast", {NPU_KINDS(FSUB, SUB, SUB)}},
    {"Mul", npu_lower_arithmetic, {2, NPU_NUMBERS, 2}, "axis broadcast", {NPU_KINDS(FMUL, MUL, MUL)}},
    {"Div", npu_lower_binary, {2, NPU_NUMBERS, 2}, "axis broadcast", {NPU_KINDS(FDIV, DIV, DIVU), quotient}},
    {"Sum", npu_lower_arithmetic, {NPU_MANY, NPU_FLOATS, NPU_MANY}, "", {NPU_KINDS(FADD, ADD, ADD)}},
    {"Relu", npu_lower_formula, {1, NPU_FLOATS | NPU_SIGNED, 1}, "", {.formula = relu}},
    {"Clip", npu_lower_formula, {3, NPU_NUMBERS, 3}, "min max", {NPU_KINDS(FMAXM, MAX, MAXU), clip}},
    {0},
};
// clang-format on
