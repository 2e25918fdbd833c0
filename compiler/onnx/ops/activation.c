/* Activation functions, other than the clamps that a contraction absorbs. */
#include "compiler/onnx/ops/formula.h"

static npu_term *is_negative(npu_lowering *l, npu_term *x)
{
    return npu_term_less(l, x, npu_term_like(l, x, 0), l->inputs[0]->type);
}

npu_term *npu_term_leaky_relu(npu_lowering *l, npu_term *x)
{
    return CHOOSE(is_negative(l, x), FMUL(x, ATTRIBUTE("alpha", 0.01F)), x);
}

static npu_term *prelu(npu_lowering *l, npu_term *const *x)
{
    npu_term *sloped = npu_term_is_float(x[0]) ? FMUL(x[0], x[1]) : OP2(MUL, x[0], x[1]);
    return CHOOSE(is_negative(l, x[0]), npu_term_wrap(l, sloped, l->inputs[0]->type), x[0]);
}

/* Before opset 7 a list of slopes has one for each channel. */
static npu_value *lower_prelu(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *slope = npu_node_input(l, 1);
    if (l->opset < 7 && slope->shape.rank == 1)
        slope = npu_value_align(l, slope, 1, x->shape.rank);
    return npu_ops_apply(l, x->type, prelu, x, slope, NULL);
}

static npu_term *thresholded_relu(npu_lowering *l, npu_term *x)
{
    return CHOOSE(FLT(ATTRIBUTE("alpha", 1), x), x, REAL(0));
}

static npu_term *exponential_unit(npu_lowering *l, npu_term *x, npu_term *exponent, npu_term *alpha)
{
    return CHOOSE(is_negative(l, x), FMUL(npu_term_expm1(l, exponent), alpha), x);
}

static npu_term *elu(npu_lowering *l, npu_term *x)
{
    return exponential_unit(l, x, x, ATTRIBUTE("alpha", 1));
}

static npu_term *celu(npu_lowering *l, npu_term *x)
{
    npu_term *alpha = ATTRIBUTE("alpha", 1);
    return exponential_unit(l, x, FDIV(x, alpha), alpha);
}

static npu_term *selu(npu_lowering *l, npu_term *x)
{
    return FMUL(exponential_unit(l, x, x, ATTRIBUTE("alpha", 1.67326319F)),
                ATTRIBUTE("gamma", 1.05070102F));
}

static npu_term *ramp(npu_lowering *l, npu_term *x, npu_term *slope, npu_term *offset)
{
    return OP2(FMINM, OP2(FMAXM, FMA(x, slope, offset), REAL(0)), REAL(1));
}

static npu_term *hard_sigmoid(npu_lowering *l, npu_term *x)
{
    return ramp(l, x, ATTRIBUTE("alpha", 0.2F), ATTRIBUTE("beta", 0.5F));
}

static npu_term *hard_swish(npu_lowering *l, npu_term *x)
{
    return FMUL(x, ramp(l, x, REAL(1. / 6), REAL(0.5)));
}

static npu_term *softsign(npu_lowering *l, npu_term *x)
{
    return FDIV(x, FADD(FABS(x), REAL(1)));
}

/* x * sigmoid(-exponent) */
static npu_term *gated(npu_lowering *l, npu_term *x, npu_term *exponent)
{
    return FDIV(x, FADD(OP1(FEXP, exponent), REAL(1)));
}

static npu_term *swish(npu_lowering *l, npu_term *x)
{
    return gated(l, x, FMUL(x, REAL(-npu_attr_float(l, "alpha", 1))));
}

static npu_term *gelu(npu_lowering *l, npu_term *x)
{
    if (npu_attr_choice(l, "approximate", "none tanh")) {
        double slope = -2 * sqrt(2 / PI);
        return gated(l, x, FMUL(x, POLYNOMIAL(FMUL(x, x), slope, slope * 0.044715)));
    }
    return FMUL(x, POLYNOMIAL(npu_term_erf(l, FMUL(x, REAL(sqrt(0.5)))), 0.5, 0.5));
}

/* tanh(softplus(x)) is n / (n + 2), with n = e^x (e^x + 2). From 20 on it rounds to 1. */
static npu_term *mish(npu_lowering *l, npu_term *x)
{
    npu_term *power = OP1(FEXP, OP2(FMINM, x, REAL(20)));
    npu_term *n = FMUL(power, FADD(power, REAL(2)));
    return FMUL(x, FDIV(n, FADD(n, REAL(2))));
}

static npu_term *shrink(npu_lowering *l, npu_term *x)
{
    float limit = npu_attr_float(l, "lambd", 0.5F);
    npu_term *bias = ATTRIBUTE("bias", 0);
    return CHOOSE(FLT(x, REAL(-limit)), FADD(x, bias),
                  CHOOSE(FLT(REAL(limit), x), FSUB(x, bias), REAL(0)));
}

static npu_value *lower_shrink(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_value *real = npu_dtype_is_float(x->type) ? x : npu_ops_cast(l, x, NPU_F32);
    return npu_ops_cast(l, npu_ops_map(l, shrink, real), x->type);
}

static npu_value *lower_gated_unit(npu_lowering *l)
{
    return npu_value_binary(l, NPU_IR_FMUL, npu_lower_function(l), npu_node_input(l, 1));
}

// clang-format off
const npu_operator npu_activation_operators[] = {
    FLOAT_FUNCTION("Sigmoid", npu_term_sigmoid),
    FLOAT_FUNCTION("HardSwish", hard_swish),
    FLOAT_FUNCTION("Softplus", npu_term_softplus),
    FLOAT_FUNCTION("Softsign", softsign),
    FLOAT_FUNCTION("Mish", mish),
    {"HardSigmoid", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha beta", {.function = hard_sigmoid}},
    {"LeakyRelu", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha", {.function = npu_term_leaky_relu}},
    {"ThresholdedRelu", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha", {.function = thresholded_relu}},
    {"Elu", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha", {.function = elu}},
    {"Celu", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha", {.function = celu}},
    {"Selu", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha gamma", {.function = selu}},
    {"Swish", npu_lower_function, {1, NPU_FLOATS, 1}, "alpha", {.function = swish}},
    {"Gelu", npu_lower_function, {1, NPU_FLOATS, 1}, "approximate", {.function = gelu}},
    {"SwiGLU", lower_gated_unit, {2, NPU_FLOATS, 2}, "alpha", {.function = swish}},
    {"GeGLU", lower_gated_unit, {2, NPU_FLOATS, 2}, "approximate", {.function = gelu}},
    {"PRelu", lower_prelu, {2, NPU_NUMBERS, 2}, .attributes = ""},
    {"Shrink", lower_shrink, {1, NPU_NUMBERS, 1}, .attributes = "bias lambd"},
    {0},
};
// clang-format on
