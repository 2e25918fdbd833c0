/* Functions built on the PEs' exp, log and square root. Near zero, where those would cancel, a
 * series takes over. No branch clamps its argument, so a NaN passes through. */
#include "compiler/ops/formula.h"

#define LN_2 0.69314718055994530942
/* Below it the series here are exact to a float. */
#define SERIES_LIMIT 0.35

npu_term *npu_term_exp(npu_lowering *l, npu_term *x)
{
    return OP1(FEXP, x);
}

npu_term *npu_term_log(npu_lowering *l, npu_term *x)
{
    return OP1(FLOG, x);
}

static npu_term *is_small(npu_lowering *l, npu_term *x)
{
    return FLT(FABS(x), REAL(SERIES_LIMIT));
}

npu_term *npu_term_expm1(npu_lowering *l, npu_term *x)
{
    npu_term *series = POLYNOMIAL(x, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
    return CHOOSE(is_small(l, x), FMUL(series, x), FSUB(OP1(FEXP, x), REAL(1)));
}

/* Adds back what rounding 1 + x loses. */
npu_term *npu_term_log1p(npu_lowering *l, npu_term *x)
{
    /* Not an FMA, so that the sum and the loss see the same x. */
    npu_term *sum = npu_term3(l, NPU_IR_FADD, x, REAL(1), NULL);
    npu_term *lost = FDIV(FSUB(x, FSUB(sum, REAL(1))), sum);
    return FADD(OP1(FLOG, sum), CHOOSE(FLT(FABS(x), REAL(1)), lost, REAL(0)));
}

npu_term *npu_term_sigmoid(npu_lowering *l, npu_term *x)
{
    return FDIV(REAL(1), FADD(OP1(FEXP, FNEG(x)), REAL(1)));
}

npu_term *npu_term_softplus(npu_lowering *l, npu_term *x)
{
    return FADD(OP2(FMAX, x, REAL(0)), npu_term_log1p(l, OP1(FEXP, FNEG(FABS(x)))));
}

npu_term *npu_term_tanh(npu_lowering *l, npu_term *x)
{
    npu_term *series =
        POLYNOMIAL(FMUL(x, x), 1, -1. / 3, 2. / 15, -17. / 315, 62. / 2835, -1382. / 155925);
    npu_term *gap = FDIV(REAL(2), FADD(OP1(FEXP, FMUL(x, REAL(2))), REAL(1)));
    return CHOOSE(is_small(l, x), FMUL(series, x), FSUB(REAL(1), gap));
}

/* Least-squares fits at Chebyshev points: of erf(x) / x up to 1, and of log(1 - erf(x)) from there
 * to 4, where erf rounds to 1. */
npu_term *npu_term_erf(npu_lowering *l, npu_term *x)
{
    npu_term *near = POLYNOMIAL(FMUL(x, x), 1.12837917, -0.376126269, 0.112835975, -0.0268543288,
                                0.00518931194, -0.000801885498, 7.88249708e-05);
    npu_term *tail =
        POLYNOMIAL(OP2(FMIN, FABS(x), REAL(4)), -0.000341962342, -1.12708892, -0.638142486,
                   -0.103111457, 0.0218417071, -0.00294894595, 0.00018655171);
    npu_term *far = OP2(FCOPYSIGN, FSUB(REAL(1), OP1(FEXP, tail)), x);
    return CHOOSE(FLT(REAL(1), FABS(x)), far, FMUL(near, x));
}

/* (e^|x| + sign e^-|x|) / 2, from the half argument so that it overflows only if the result does.
 */
static npu_term *hyperbolic(npu_lowering *l, npu_term *x, double sign)
{
    npu_term *root = OP1(FEXP, FMUL(FABS(x), REAL(0.5)));
    npu_term *half = FMUL(FMUL(root, REAL(0.5)), root);
    return FADD(half, FDIV(REAL(sign / 4), half));
}

static npu_term *hyperbolic_cosine(npu_lowering *l, npu_term *x)
{
    return hyperbolic(l, x, 1);
}

static npu_term *hyperbolic_sine(npu_lowering *l, npu_term *x)
{
    npu_term *series = POLYNOMIAL(FMUL(x, x), 1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880);
    return CHOOSE(FLT(FABS(x), REAL(1)), FMUL(series, x), OP2(FCOPYSIGN, hyperbolic(l, x, -1), x));
}

/* log(1 + excess), or log(2 x) where x is so large that its square may overflow. */
static npu_term *area(npu_lowering *l, npu_term *x, npu_term *excess)
{
    return CHOOSE(FLT(REAL(0x1p13), x), FADD(OP1(FLOG, x), REAL(LN_2)), npu_term_log1p(l, excess));
}

static npu_term *area_sine(npu_lowering *l, npu_term *x)
{
    npu_term *root = OP1(FSQRT, FMA(x, x, REAL(1)));
    npu_term *excess = FADD(FABS(x), FDIV(FMUL(x, x), FADD(root, REAL(1))));
    return OP2(FCOPYSIGN, area(l, FABS(x), excess), x);
}

static npu_term *area_cosine(npu_lowering *l, npu_term *x)
{
    npu_term *above = FSUB(x, REAL(1));
    npu_term *root = FMUL(OP1(FSQRT, above), OP1(FSQRT, FADD(x, REAL(1))));
    return area(l, x, FADD(above, root));
}

static npu_term *area_tangent(npu_lowering *l, npu_term *x)
{
    npu_term *excess = FDIV(FMUL(FABS(x), REAL(2)), FSUB(REAL(1), FABS(x)));
    return OP2(FCOPYSIGN, FMUL(npu_term_log1p(l, excess), REAL(0.5)), x);
}

// clang-format off
const npu_operator npu_transcendental_operators[] = {
    {FLOAT_FUNCTION("Exp", npu_term_exp)},
    {FLOAT_FUNCTION("Expm1", npu_term_expm1)},
    {FLOAT_FUNCTION("Log", npu_term_log)},
    {FLOAT_FUNCTION("Log1p", npu_term_log1p)},
    {FLOAT_FUNCTION("Erf", npu_term_erf)},
    {FLOAT_FUNCTION("Sinh", hyperbolic_sine)},
    {FLOAT_FUNCTION("Cosh", hyperbolic_cosine)},
    {FLOAT_FUNCTION("Tanh", npu_term_tanh), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("Asinh", area_sine)},
    {FLOAT_FUNCTION("Acosh", area_cosine)},
    {FLOAT_FUNCTION("Atanh", area_tangent)},
    {0},
};
// clang-format on
