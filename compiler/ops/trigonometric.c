/* The circular functions and their inverses. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* x = quadrant * pi / 2 + rest, with |rest| at most about pi / 4. */
typedef struct {
    npu_term *quadrant, *rest;
} angle;

/* Up to here, three floats of pi / 2 reduce an angle exactly enough. */
#define MODERATE 0x1p17

static angle reduce_moderate(npu_lowering *l, npu_term *x)
{
    static const double QUARTER_TURN[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
    npu_term *turns = OP1(FROUND, FMUL(x, REAL(2 / PI)));
    for (size_t i = 0; i < NPU_COUNT(QUARTER_TURN); i++)
        x = FMA(turns, REAL(-QUARTER_TURN[i]), x);
    return (angle){OP1(TO_INT, turns), x};
}

/* The 32 bits from bit `position` of the words, or `skipped` words further on. */
static npu_term *bits_of_inverse_turn(npu_lowering *l, npu_term *position, int skipped)
{
    /* 1 / 2 pi, with the binary point after the first word. */
    static const uint32_t WORDS[] = {0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                     0x7d4d3770, 0x36d8a566, 0x4f10e410};
    npu_term *pair[2];
    for (int i = 0; i < 2; i++) {
        pair[i] = WHOLE(WORDS[skipped + i]);
        for (int word = 1; word <= 4; word++)
            pair[i] = CHOOSE(OP2(LT, position, WHOLE(32 * word)), pair[i],
                             WHOLE(WORDS[skipped + i + word]));
    }
    npu_term *low = OP2(SHRU, OP2(SHRU, pair[1], WHOLE(1)), OP2(XOR, position, WHOLE(31)));
    return OP2(OR, OP2(SHL, pair[0], position), low);
}

/* x is an integer times 2^e, so only the fraction of 2^e / 2 pi matters. Their product is the phase
 * in 2^-32 turns. */
static angle reduce_large(npu_lowering *l, npu_term *x)
{
    npu_term *bits = OP1(TO_BITS, x);
    npu_term *mantissa = OP2(OR, OP2(AND, bits, WHOLE(0x7fffff)), WHOLE(0x800000));
    npu_term *position = OP2(SUB, OP2(SHRU, bits, WHOLE(23)), WHOLE(150 - 32));
    npu_term *fine = FMUL(OP1(FROM_UINT, bits_of_inverse_turn(l, position, 1)), REAL(0x1p-32));
    npu_term *phase = OP2(ADD, OP2(MUL, mantissa, bits_of_inverse_turn(l, position, 0)),
                          OP1(TO_INT, FMUL(OP1(FROM_INT, mantissa), fine)));
    npu_term *quadrant = OP2(SHRU, OP2(ADD, phase, WHOLE(1 << 29)), WHOLE(30));
    npu_term *rest = OP2(SUB, phase, OP2(SHL, quadrant, WHOLE(30)));
    return (angle){quadrant, FMUL(OP1(FROM_INT, rest), REAL(PI * 0x1p-31))};
}

/* Of |x|. */
static angle reduce(npu_lowering *l, npu_term *x)
{
    npu_term *size = FABS(x);
    angle moderate = reduce_moderate(l, size), large = reduce_large(l, size);
    npu_term *is_large = OP2(AND, FLT(REAL(MODERATE), size), FLT(size, REAL(INFINITY)));
    return (angle){CHOOSE(is_large, large.quadrant, moderate.quadrant),
                   CHOOSE(is_large, large.rest, moderate.rest)};
}

/* The sine of an angle that is `quarters` of a turn further. */
static npu_term *sine_of(npu_lowering *l, angle a, int quarters)
{
    npu_term *square = FMUL(a.rest, a.rest), *quadrant = OP2(ADD, a.quadrant, WHOLE(quarters));
    npu_term *odd = POLYNOMIAL(square, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
    npu_term *even = POLYNOMIAL(square, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
    npu_term *y = CHOOSE(OP2(AND, quadrant, WHOLE(1)), even, FMUL(odd, a.rest));
    return CHOOSE(OP2(AND, quadrant, WHOLE(2)), FNEG(y), y);
}

static npu_term *sine(npu_lowering *l, npu_term *x)
{
    return FMUL(sine_of(l, reduce(l, x), 0), OP2(FCOPYSIGN, REAL(1), x));
}

static npu_term *cosine(npu_lowering *l, npu_term *x)
{
    return sine_of(l, reduce(l, x), 1);
}

static npu_term *tangent(npu_lowering *l, npu_term *x)
{
    angle a = reduce(l, x);
    return FMUL(FDIV(sine_of(l, a, 0), sine_of(l, a, 1)), OP2(FCOPYSIGN, REAL(1), x));
}

/* Of a point in the first quadrant. The polynomial is a least-squares fit of atan(t) / t at
 * Chebyshev points up to 1. */
static npu_term *direction(npu_lowering *l, npu_term *x, npu_term *y)
{
    npu_term *is_steep = FLT(x, y);
    npu_term *t = FDIV(CHOOSE(is_steep, x, y), CHOOSE(is_steep, y, x));
    npu_term *ratio =
        POLYNOMIAL(FMUL(t, t), 1, -0.333330668, 0.199924836, -0.142025705, 0.106367541,
                   -0.074954454, 0.042587607, -0.0160050302, 0.00283406423);
    return CHOOSE(is_steep, FSUB(REAL(PI / 2), FMUL(ratio, t)), FMUL(ratio, t));
}

static npu_term *other_side(npu_lowering *l, npu_term *x)
{
    return OP1(FSQRT, FMA(FNEG(x), x, REAL(1)));
}

static npu_term *arc_tangent(npu_lowering *l, npu_term *x)
{
    return OP2(FCOPYSIGN, direction(l, REAL(1), FABS(x)), x);
}

static npu_term *arc_sine(npu_lowering *l, npu_term *x)
{
    return OP2(FCOPYSIGN, direction(l, other_side(l, x), FABS(x)), x);
}

static npu_term *arc_cosine(npu_lowering *l, npu_term *x)
{
    npu_term *acute = direction(l, FABS(x), other_side(l, x));
    return CHOOSE(FLT(x, REAL(0)), FSUB(REAL(PI), acute), acute);
}

// clang-format off
const npu_operator npu_trigonometric_operators[] = {
    {FLOAT_FUNCTION("Sin", sine)},
    {FLOAT_FUNCTION("Cos", cosine)},
    {FLOAT_FUNCTION("Tan", tangent)},
    {FLOAT_FUNCTION("Asin", arc_sine)},
    {FLOAT_FUNCTION("Acos", arc_cosine)},
    {FLOAT_FUNCTION("Atan", arc_tangent)},
    {0},
};
// clang-format on
