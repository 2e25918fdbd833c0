#include "compiler/ops/kit/elementary.h"

#include <math.h>

#include "compiler/ops/kit/formula.h"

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

npu_term *npu_term_coarse_erf(npu_lowering *l, npu_term *x)
{
    double divisor;
    if (x->kind == NPU_IR_FDIV && npu_term_is_number(x->operands[1], &divisor) &&
        isnormal((float)(1 / divisor)))
        x = FMUL(x->operands[0], REAL(1 / divisor));
    npu_term *size = OP2(FMINM, FABS(x), REAL(4));
    npu_term *slope = POLYNOMIAL(size, -1.12838381, -0.636536904, -0.10325378, 0.0204149995,
                                 -0.00159586514, -0.000319901183, 6.94612425e-05);
    return OP2(FCOPYSIGN, FSUB(REAL(1), OP1(FEXP, FMUL(slope, size))), x);
}

npu_term *npu_term_repeated_product(npu_lowering *l, npu_term *x, int count)
{
    int kind = npu_term_is_float(x) ? NPU_IR_FMUL : NPU_IR_MUL;
    if (count <= 1)
        return count ? x : npu_term_like(l, x, 1);
    npu_term *half = npu_term_repeated_product(l, x, count / 2),
             *even = npu_term2(l, kind, half, half);
    return count % 2 ? npu_term2(l, kind, even, x) : even;
}

npu_term *npu_term_is_whole(npu_lowering *l, npu_term *x)
{
    return EQUAL(OP1(FFLOOR, x), x);
}

npu_term *npu_term_pow(npu_lowering *l, npu_term *x, npu_term *y)
{
    double n = NAN;
    bool is_fixed = npu_term_is_number(y, &n);
    if (n == floor(n) && fabs(n) <= NPU_MAX_UNROLLED_POWER)
        return npu_term_repeated_product(l, n < 0 ? FDIV(REAL(1), x) : x, (int)fabs(n));
    if (fabs(n) == 0.5) {
        npu_term *root = OP1(FSQRT, CHOOSE(EQUAL(x, REAL(-INFINITY)), FABS(x), x));
        return n < 0 ? FDIV(REAL(1), FABS(root)) : FABS(root);
    }
    npu_term *base = CHOOSE(EQUAL(x, REAL(-INFINITY)), FABS(x), x);
    if (is_fixed && n != floor(n) && isfinite(n))
        return OP1(FEXP, FMUL(OP1(FLOG, base), y));
    npu_term *logarithm = OP1(FLOG, CHOOSE(npu_term_is_whole(l, y), FABS(x), base));
    npu_term *is_one = OP2(OR, EQUAL(y, REAL(0)), EQUAL(logarithm, REAL(0)));
    npu_term *size = CHOOSE(is_one, REAL(1), OP1(FEXP, FMUL(logarithm, y)));
    npu_term *is_odd =
        OP2(AND, npu_term_is_whole(l, y), NOT(npu_term_is_whole(l, FMUL(y, REAL(0.5)))));
    return CHOOSE(is_odd, OP2(FCOPYSIGN, size, x), size);
}
