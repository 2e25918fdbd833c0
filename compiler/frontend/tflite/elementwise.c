/* Arithmetic, activations, comparisons and conversions. */
#include "compiler/frontend/tflite/operator.h"

static npu_dtype type_of(const npu_tflite_op *op)
{
    return npu_tflite_real_type(npu_tflite_input(op, 0));
}

static npu_edge *build_sum(npu_tflite_op *op)
{
    npu_edge *y = OPERAND(0);
    for (size_t i = 1; i < op->inputs.count; i++)
        y = NODE("Add", y, OPERAND(i));
    return y;
}

static npu_edge *build_square(npu_tflite_op *op)
{
    npu_edge *x = OPERAND(0);
    return NODE("Mul", x, x);
}

static npu_edge *build_squared_difference(npu_tflite_op *op)
{
    npu_edge *difference = npu_tflite_build_plain(op);
    return NODE("Mul", difference, difference);
}

static npu_edge *build_rsqrt(npu_tflite_op *op)
{
    return NODE("Reciprocal", npu_tflite_build_plain(op));
}

static npu_edge *build_not_equal(npu_tflite_op *op)
{
    return NODE("Not", npu_tflite_build_plain(op));
}

static npu_edge *build_floor_div(npu_tflite_op *op)
{
    npu_edge *x = OPERAND(0), *y = OPERAND(1);
    if (npu_dtype_is_float(type_of(op)))
        return NODE("Floor", NODE("Div", x, y));
    /* Div rounds towards zero. Its remainder has x's sign, and the floor's has y's. */
    npu_edge *is_floor = NODE("Equal", NODE("Mod", x, y), WITH(NODE("Mod", x, y), "fmod", 1));
    return NODE("Sub", NODE("Div", x, y), CAST(NODE("Not", is_floor), type_of(op)));
}

static npu_edge *build_floor_mod(npu_tflite_op *op)
{
    npu_edge *x = OPERAND(0), *y = OPERAND(1);
    if (!npu_dtype_is_float(type_of(op)))
        return NODE("Mod", x, y);
    npu_edge *rest = WITH(NODE("Mod", x, y), "fmod", 1);
    npu_edge *is_opposite =
        NODE("Less", NODE("Mul", rest, NODE("Sign", y)), npu_tflite_scalar(op, type_of(op), 0));
    return NODE("Where", is_opposite, NODE("Add", rest, y), rest);
}

static npu_edge *build_relu6(npu_tflite_op *op)
{
    return npu_tflite_clip(op, OPERAND(0), type_of(op), 0, 6);
}

static npu_edge *build_relu_n1_to_1(npu_tflite_op *op)
{
    return npu_tflite_clip(op, OPERAND(0), type_of(op), -1, 1);
}

static npu_edge *build_relu_0_to_1(npu_tflite_op *op)
{
    return npu_tflite_clip(op, OPERAND(0), type_of(op), 0, 1);
}

static npu_edge *build_leaky_relu(npu_tflite_op *op)
{
    npu_edge *y = npu_tflite_build_plain(op);
    npu_set_float(npu_latest(op->graph), "alpha", npu_flat_float(op->options, 0));
    return y;
}

static npu_edge *build_gelu(npu_tflite_op *op)
{
    npu_edge *y = npu_tflite_build_plain(op);
    npu_set_text(npu_latest(op->graph), "approximate", OPTION(0) ? "tanh" : "none");
    return y;
}

/* A list of conditions chooses along the first axis. */
static npu_edge *build_select(npu_tflite_op *op)
{
    npu_edge *condition = OPERAND(0);
    npu_shape column = {.rank = npu_tflite_rank(op, 1, 0)};
    for (int d = 0; d < column.rank; d++)
        column.dims[d] = d ? 1 : -1;
    if (npu_tflite_rank(op, 0, 0) == 1 && column.rank > 1)
        condition = NODE("Reshape", condition, npu_tflite_list(op, column));
    return NODE("Where", condition, OPERAND(1), OPERAND(2));
}

static npu_edge *build_cast(npu_tflite_op *op)
{
    return CAST(OPERAND(0), npu_tflite_output(op, 0)->type);
}

/* It also widens float16 weights. */
static npu_edge *build_dequantize(npu_tflite_op *op)
{
    if (!npu_dtype_is_float(type_of(op)))
        NPU_UNSUPPORTED(op, "%s that has no scale, or is too wide", npu_dtype_name(type_of(op)));
    return type_of(op) == npu_tflite_output(op, 0)->type ? OPERAND(0) : build_cast(op);
}

static npu_edge *build_quantize(npu_tflite_op *op)
{
    npu_tflite_tensor *x = npu_tflite_input(op, 0), *y = npu_tflite_output(op, 0);
    if (!npu_tflite_has_codes(y))
        NPU_UNSUPPORTED(op, "a result of %s that has no scale, or is too wide",
                        npu_dtype_name(y->type));
    npu_edge *stored = npu_tflite_stored(op, x);
    return x->scale_count ? npu_tflite_dequantize(op, stored, x) : stored;
}

static npu_edge *build_same(npu_tflite_op *op)
{
    return OPERAND(0);
}

#define PLAIN npu_tflite_build_plain
#define REAL NPU_TFLITE_REAL

// clang-format off
const npu_tflite_row npu_tflite_elementwise_rows[] = {
    {"ABS",                PLAIN,                    "Abs",                   REAL, 0, ""},
    {"ADD",                PLAIN,                    "Add",                   REAL, 11, "Ab"},
    {"ADD_N",              build_sum,                "Add",                   REAL, 0, ""},
    {"BITWISE_XOR",        PLAIN,                    "BitwiseXor",            0,    0, ""},
    {"CAST",               build_cast,               "Cast",                  0,    37, "bb"},
    {"CEIL",               PLAIN,                    "Ceil",                  REAL, 0, ""},
    {"COS",                PLAIN,                    "Cos",                   REAL, 0, ""},
    {"DENSIFY",            build_same,               "Identity",              0,    0, ""},
    {"DEQUANTIZE",         build_dequantize,         "DequantizeLinear Cast", REAL, 0, ""},
    {"DIV",                PLAIN,                    "Div",                   REAL, 29, "A"},
    {"ELU",                PLAIN,                    "Elu",                   REAL, 0, ""},
    {"EQUAL",              PLAIN,                    "Equal",                 REAL, 0, ""},
    {"EXP",                PLAIN,                    "Exp",                   REAL, 0, ""},
    {"FLOOR",              PLAIN,                    "Floor",                 REAL, 0, ""},
    {"FLOOR_DIV",          build_floor_div,          "Div",                   0,    0, ""},
    {"FLOOR_MOD",          build_floor_mod,          "Mod",                   0,    0, ""},
    {"GELU",               build_gelu,               "Gelu",                  REAL, 116, "b"},
    {"GREATER",            PLAIN,                    "Greater",               REAL, 0, ""},
    {"GREATER_EQUAL",      PLAIN,                    "GreaterOrEqual",        REAL, 0, ""},
    {"HARD_SWISH",         PLAIN,                    "HardSwish",             REAL, 0, ""},
    {"LEAKY_RELU",         build_leaky_relu,         "LeakyRelu",             REAL, 75, "f"},
    {"LESS",               PLAIN,                    "Less",                  REAL, 0, ""},
    {"LESS_EQUAL",         PLAIN,                    "LessOrEqual",           REAL, 0, ""},
    {"LOG",                PLAIN,                    "Log",                   REAL, 0, ""},
    {"LOGICAL_AND",        PLAIN,                    "And",                   0,    0, ""},
    {"LOGICAL_NOT",        PLAIN,                    "Not",                   0,    0, ""},
    {"LOGICAL_OR",         PLAIN,                    "Or",                    0,    0, ""},
    {"LOGISTIC",           PLAIN,                    "Sigmoid",               REAL, 0, ""},
    {"MAXIMUM",            PLAIN,                    "Max",                   0,    0, ""},
    {"MINIMUM",            PLAIN,                    "Min",                   0,    0, ""},
    {"MUL",                PLAIN,                    "Mul",                   REAL, 21, "A"},
    {"NEG",                PLAIN,                    "Neg",                   REAL, 0, ""},
    {"NOT_EQUAL",          build_not_equal,          "Equal",                 REAL, 0, ""},
    {"POW",                PLAIN,                    "Pow",                   REAL, 0, ""},
    {"PRELU",              PLAIN,                    "PRelu",                 REAL, 0, ""},
    {"QUANTIZE",           build_quantize,           "QuantizeLinear",        REAL, 0, ""},
    {"RELU",               PLAIN,                    "Relu",                  REAL, 0, ""},
    {"RELU6",              build_relu6,              "Clip",                  REAL, 0, ""},
    {"RELU_0_TO_1",        build_relu_0_to_1,        "Clip",                  REAL, 0, ""},
    {"RELU_N1_TO_1",       build_relu_n1_to_1,       "Clip",                  REAL, 0, ""},
    {"ROUND",              PLAIN,                    "Round",                 REAL, 0, ""},
    {"RSQRT",              build_rsqrt,              "Sqrt",                  REAL, 0, ""},
    {"SELECT",             build_select,             "Where",                 0,    0, ""},
    {"SELECT_V2",          PLAIN,                    "Where",                 0,    0, ""},
    {"SIGN",               PLAIN,                    "Sign",                  REAL, 0, ""},
    {"SIN",                PLAIN,                    "Sin",                   REAL, 0, ""},
    {"SQRT",               PLAIN,                    "Sqrt",                  REAL, 0, ""},
    {"SQUARE",             build_square,             "Mul",                   REAL, 0, ""},
    {"SQUARED_DIFFERENCE", build_squared_difference, "Sub",                   REAL, 0, ""},
    {"SUB",                PLAIN,                    "Sub",                   REAL, 28, "Ab"},
    {"TANH",               PLAIN,                    "Tanh",                  REAL, 0, ""},
    {0},
};
// clang-format on
