/* Activation functions, other than the clamps that a contraction absorbs. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_term *is_negative(npu_lowering *l, npu_term *x)
{
    return npu_term_less(l, x, npu_term_like(l, x, 0), l->inputs[0]->type);
}

static npu_term *leaky_relu(npu_lowering *l, npu_term *x)
{
    return CHOOSE(is_negative(l, x), FMUL(x, ATTRIBUTE("alpha", 0.01F)), x);
}

static npu_term *prelu(npu_lowering *l, npu_term *const *x)
{
    npu_term *sloped = npu_term_is_float(x[0]) ? FMUL(x[0], x[1]) : OP2(MUL, x[0], x[1]);
    return CHOOSE(is_negative(l, x[0]), npu_term_wrap(l, sloped, l->inputs[0]->type), x[0]);
}

/* Before opset 7 a list of slopes has one for each channel. */
static npu_shape slope_shape(const npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 1);
    return node->opset < 7 && shape.rank == 1
               ? npu_shape_aligned(node->scope, shape, 1, npu_input_shape(node, 0)->rank)
               : shape;
}

static void infer_prelu(npu_node *node)
{
    npu_shape slope = slope_shape(node);
    npu_give_shape(node, npu_shape_common(node->scope, npu_input_shape(node, 0), &slope));
}

static npu_value *lower_prelu(npu_lowering *l)
{
    npu_shape slope = slope_shape(l->node);
    return npu_ops_apply(l, l->inputs[0]->type, prelu, l->inputs[0],
                         npu_value_reshape(l, l->inputs[1], &slope), NULL);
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
    return gated(l, x, FMUL(x, REAL(-npu_attr_float(l->node, "alpha", 1))));
}

static npu_term *gelu(npu_lowering *l, npu_term *x)
{
    if (npu_attr_choice(l->node, "approximate", "none tanh")) {
        double slope = -2 * sqrt(2 / PI);
        return gated(l, x, FMUL(x, POLYNOMIAL(FMUL(x, x), slope, slope * 0.044715)));
    }
    /* max(x, 0) - |x| Φ(-|x|), by a minimax fit of log Φ. Its error is under 1e-7. */
    npu_term *negative = OP2(FCOPYSIGN, x, REAL(-1)), *below = OP2(FMAXM, negative, REAL(-14));
    npu_term *tail =
        OP1(FEXP, POLYNOMIAL(below, -0.693146472, 0.797915299, -0.318100227, 0.0368920913,
                             0.00552180829, 0.000510252389, 2.0431257e-05));
    /* Unlike FMAXM, this gives minus infinity the NaN that the definition does. */
    return FMA(below, tail, FMA(negative, REAL(-0.5), FMUL(x, REAL(0.5))));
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
    float limit = npu_attr_float(l->node, "lambd", 0.5F);
    npu_term *bias = ATTRIBUTE("bias", 0);
    return CHOOSE(FLT(x, REAL(-limit)), FADD(x, bias),
                  CHOOSE(FLT(REAL(limit), x), FSUB(x, bias), REAL(0)));
}

/* `bound` is whole. */
static npu_term *is_below(npu_lowering *l, npu_term *x, double bound, npu_dtype type)
{
    if (bound >= (type == NPU_U64 ? 0x1p64 : 0x1p63))
        return WHOLE(1);
    int64_t bits =
        type == NPU_U64 ? (int64_t)(uint64_t)fmax(bound, 0) : (int64_t)fmax(bound, -0x1p63);
    return npu_term_less(l, x, npu_pair_number(l, bits), type);
}

static npu_term *shrink_pair(npu_lowering *l, npu_term *x)
{
    npu_dtype type = l->inputs[0]->type == NPU_U64 ? NPU_U64 : NPU_I64;
    double limit = npu_attr_float(l->node, "lambd", 0.5F),
           bias = npu_attr_float(l->node, "bias", 0);
    return CHOOSE(is_below(l, x, ceil(-limit), type), npu_term_add_real(l, x, REAL(bias), type),
                  CHOOSE(is_below(l, x, floor(limit) + 1, type), npu_pair_number(l, 0),
                         npu_term_add_real(l, x, REAL(-bias), type)));
}

static npu_value *lower_shrink(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    if (npu_dtype_is_float(x->type))
        return npu_ops_map(l, shrink, x);
    return npu_ops_cast(l, npu_ops_map(l, shrink_pair, npu_ops_as_pairs(l, x)), x->type);
}

static npu_value *lower_gated_unit(npu_lowering *l)
{
    return npu_value_binary(l, NPU_IR_FMUL, npu_lower_function(l), l->inputs[1]);
}

// clang-format off
const npu_operator npu_activation_operators[] = {
    {FLOAT_FUNCTION("Sigmoid", npu_term_sigmoid), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("HardSwish", hard_swish), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("Softplus", npu_term_softplus)},
    {FLOAT_FUNCTION("Softsign", softsign)},
    {FLOAT_FUNCTION("Mish", mish), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("HardSigmoid", hard_sigmoid), .attributes = "alpha beta", NPU_CHAINS},
    {FLOAT_FUNCTION("LeakyRelu", leaky_relu), .attributes = "alpha", NPU_CHAINS},
    {FLOAT_FUNCTION("ThresholdedRelu", thresholded_relu), .attributes = "alpha"},
    {FLOAT_FUNCTION("Elu", elu), .attributes = "alpha", NPU_CHAINS},
    {FLOAT_FUNCTION("Celu", celu), .attributes = "alpha", NPU_KEEPS_TYPES},
    {FLOAT_FUNCTION("Selu", selu), .attributes = "alpha gamma", NPU_CHAINS},
    {FLOAT_FUNCTION("Swish", swish), .attributes = "alpha"},
    {FLOAT_FUNCTION("Gelu", gelu), .attributes = "approximate", NPU_CHAINS},
    {"SwiGLU", NULL, lower_gated_unit, {2, 2, NPU_FLOATS, 2}, "alpha", .with.function = swish},
    {"GeGLU", NULL, lower_gated_unit, {2, 2, NPU_FLOATS, 2}, "approximate", .with.function = gelu},
    {"PRelu", infer_prelu, lower_prelu, {2, 2, NPU_NUMBERS, 2}, .traits = NPU_CHAINS | NPU_WIDE},
    {"Shrink", NULL, lower_shrink, {1, 1, NPU_NUMBERS, 1}, .attributes = "bias lambd", .traits = NPU_WIDE},
    {0},
};
// clang-format on
