/* Comparisons, logic and bits. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_term *equal(npu_lowering *l, npu_term *const *x)
{
    return EQUAL(x[0], x[1]);
}

static npu_term *less(npu_lowering *l, npu_term *const *x)
{
    return npu_term_less(l, x[0], x[1], l->inputs[0]->type);
}

static npu_term *greater(npu_lowering *l, npu_term *const *x)
{
    return npu_term_less(l, x[1], x[0], l->inputs[0]->type);
}

static npu_term *at_most(npu_lowering *l, npu_term *const *x)
{
    return npu_term_is_float(x[0]) ? OP2(FLE, x[0], x[1]) : NOT(greater(l, x));
}

static npu_term *at_least(npu_lowering *l, npu_term *const *x)
{
    return at_most(l, (npu_term *[]){x[1], x[0]});
}

static npu_term *is_nan(npu_lowering *l, npu_term *const *x)
{
    return NOT(EQUAL(x[0], x[0]));
}

static npu_term *is_infinite(npu_lowering *l, npu_term *const *x)
{
    bool positive = npu_attr_int(l->node, "detect_positive", 1);
    bool negative = npu_attr_int(l->node, "detect_negative", 1);
    if (!positive && !negative)
        return WHOLE(0);
    return EQUAL(positive && negative ? FABS(x[0]) : x[0], REAL(positive ? INFINITY : -INFINITY));
}

static npu_term *complement(npu_lowering *l, npu_term *x)
{
    npu_dtype type = l->inputs[0]->type;
    bool fills_word = npu_dtype_min(type) < 0 || npu_ops_is_unsigned(type);
    return OP2(XOR, x, WHOLE(fills_word ? -1 : npu_dtype_max(type)));
}

/* A shift by a register's width or more leaves only the sign. */
static npu_term *shift(npu_lowering *l, npu_term *const *x)
{
    npu_dtype type = l->inputs[0]->type;
    npu_attr_need(l->node, "direction");
    bool right = npu_attr_choice(l->node, "direction", "LEFT RIGHT");
    int width = npu_is_pair(x[0]) ? 64 : 32;
    if (right && npu_dtype_min(type) < 0)
        return OP2(SHR, x[0], OP2(MINU, x[1], WHOLE(width - 1)));
    npu_term *y = right ? OP2(SHRU, x[0], x[1]) : npu_term_wrap(l, OP2(SHL, x[0], x[1]), type);
    return CHOOSE(OP2(LTU, x[1], WHOLE(width)), y, WHOLE(0));
}

static void infer_where(npu_node *node)
{
    npu_infer_elementwise(node);
    node->outputs.items[0]->type = npu_node_input_like(node, 2, npu_input_type(node, 1))->type;
}

static npu_value *lower_where(npu_lowering *l)
{
    return npu_ops_where(l, l->inputs[0], l->inputs[1], l->inputs[2]);
}

// clang-format off
#define COMPARISON(name, types, attributes, term) \
    {name, NULL, npu_lower_binary, {2, 2, types, 2}, attributes, NPU_WIDE, .with = {.formula = (term), .gives = NPU_BOOL}}
#define BITWISE(name, types, attributes, KIND) \
    {name, NULL, npu_lower_arithmetic, {2, 2, types, 2}, attributes, NPU_WIDE, NPU_KINDS(KIND, KIND, KIND)}

const npu_operator npu_logic_operators[] = {
    COMPARISON("Equal", NPU_ANY_TYPE, "axis broadcast", equal),
    COMPARISON("Less", NPU_NUMBERS, "axis broadcast", less),
    COMPARISON("Greater", NPU_NUMBERS, "axis broadcast", greater),
    COMPARISON("LessOrEqual", NPU_NUMBERS, "", at_most),
    COMPARISON("GreaterOrEqual", NPU_NUMBERS, "", at_least),
    {"IsNaN", NULL, npu_lower_formula, {1, 1, NPU_FLOATS, 1}, .with = {.formula = is_nan, .gives = NPU_BOOL}},
    {"IsInf", NULL, npu_lower_formula, {1, 1, NPU_FLOATS, 1}, "detect_negative detect_positive", NPU_KEEPS_TYPES,
     .with = {.formula = is_infinite, .gives = NPU_BOOL}},
    BITWISE("And", 1 << NPU_BOOL, "axis broadcast", AND),
    BITWISE("Or", 1 << NPU_BOOL, "axis broadcast", OR),
    BITWISE("Xor", 1 << NPU_BOOL, "axis broadcast", XOR),
    {NPU_FUNCTION("Not", 1 << NPU_BOOL, complement)},
    BITWISE("BitwiseAnd", NPU_INTEGERS, "", AND),
    BITWISE("BitwiseOr", NPU_INTEGERS, "", OR),
    BITWISE("BitwiseXor", NPU_INTEGERS, "", XOR),
    {NPU_FUNCTION("BitwiseNot", NPU_INTEGERS, complement), .traits = NPU_WIDE},
    {"BitShift", NULL, npu_lower_binary, {2, 2, NPU_INTEGERS, 2}, "direction", NPU_WIDE, .with.formula = shift},
    {"Where", infer_where, lower_where, {3, 3, 1 << NPU_BOOL, 1}, .traits = NPU_MOVES,
     .data = 1 << 1 | 1 << 2},
    {0},
};
// clang-format on
