/* Each operation is done in the host's double, then rounded once by integer code. That is exact: a
 * product fits in a double, a sum is rounded to odd, and no inexact quotient or root of two singles
 * comes within a double's rounding error of a single or of a midpoint between two. */
#include "sim/arithmetic/softfloat.h"

#include <assert.h>
#include <math.h>

#include "base/dtype.h"
#include "sim/arithmetic/operations.h"

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

static uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double widen(npu_float_format f, uint32_t reg, npu_float_state *state)
{
    uint32_t value = npu_unbox(f, reg);
    if (npu_is_signaling(f, value))
        state->flags |= NPU_INVALID;
    bool half = f.fraction_bits == NPU_HALF.fraction_bits;
    return half ? npu_f16_to_float((uint16_t)value) : npu_bits_float(value);
}

typedef struct {
    bool negative;
    int exponent;         /* of the leading bit */
    uint64_t significand; /* 53 bits; 0 for zero */
} unpacked;

/* No value that arises here is subnormal as a double. */
static unpacked unpack(double value)
{
    uint64_t bits = double_bits(value);
    uint64_t leading = 1ULL << DOUBLE_FRACTION_BITS;
    return (unpacked){
        .negative = bits >> 63,
        .exponent = (int)(bits >> DOUBLE_FRACTION_BITS & 0x7ff) - DOUBLE_BIAS,
        .significand = value == 0 ? 0 : (bits & (leading - 1)) | leading,
    };
}

static bool rounds_outward(npu_rounding rounding, bool negative)
{
    return rounding == (negative ? NPU_RDN : NPU_RUP);
}

/* The magnitude, as a whole number of 2^unit. The unit is above the significand's last bit. */
static uint64_t round_to_unit(unpacked x, int unit, npu_rounding rounding, bool *inexact)
{
    int dropped = (int)npu_min(DOUBLE_FRACTION_BITS + unit - x.exponent, 62);
    uint64_t kept = x.significand >> dropped;
    uint64_t rest = x.significand - (kept << dropped);
    uint64_t half = 1ULL << (dropped - 1);
    *inexact = rest != 0;
    switch (rounding) {
    case NPU_RNE: return kept + (rest + (kept & 1) > half);
    case NPU_RMM: return kept + (rest >= half);
    default: return kept + (rest && rounds_outward(rounding, x.negative));
    }
}

static uint32_t overflow(npu_float_format f, bool negative, npu_float_state *state)
{
    state->flags |= NPU_OVERFLOW | NPU_INEXACT;
    bool infinite = state->rounding == NPU_RNE || state->rounding == NPU_RMM ||
                    rounds_outward(state->rounding, negative);
    return npu_infinity(f) - !infinite;
}

static uint32_t round_magnitude(npu_float_format f, unpacked x, npu_float_state *state)
{
    int least_exponent = 2 - (1 << (f.exponent_bits - 1));
    int exponent = (int)npu_max(x.exponent, least_exponent);
    bool inexact = false;
    uint64_t rounded = round_to_unit(x, exponent - f.fraction_bits, state->rounding, &inexact);
    /* The leading bit, and any carry out of it, add to the exponent. */
    uint64_t bits = ((uint64_t)(exponent - least_exponent) << f.fraction_bits) + rounded;
    if (bits >= npu_infinity(f))
        return overflow(f, x.negative, state);
    if (!inexact)
        return (uint32_t)bits;
    state->flags |= NPU_INEXACT;
    /* A result is tiny if it would be subnormal after rounding with no bound on the exponent. */
    uint64_t unbounded = round_to_unit(x, x.exponent - f.fraction_bits, state->rounding, &inexact);
    if (x.exponent + (int)(unbounded >> (f.fraction_bits + 1)) < least_exponent)
        state->flags |= NPU_UNDERFLOW;
    return (uint32_t)bits;
}

static uint32_t narrow(npu_float_format f, double value, npu_float_state *state)
{
    if (isnan(value))
        return npu_box(f, npu_canonical_nan(f));
    unpacked x = unpack(value);
    uint32_t magnitude = isinf(value) ? npu_infinity(f) : round_magnitude(f, x, state);
    return npu_box(f, magnitude | (x.negative ? npu_sign_bit(f) : 0));
}

/* An operation that makes a NaN of numbers is invalid. */
static double checked(double result, double a, double b, npu_float_state *state)
{
    if (isnan(result) && !isnan(a) && !isnan(b))
        state->flags |= NPU_INVALID;
    return result;
}

static double product(double a, double b, npu_float_state *state)
{
    return checked(a * b, a, b, state);
}

/* An inexact sum takes the neighbour whose last bit is odd, which keeps what rounding needs. */
static double sum(double a, double b, npu_float_state *state)
{
    double nearest = checked(a + b, a, b, state);
    if (nearest == 0 && state->rounding == NPU_RDN)
        return signbit(a) || signbit(b) ? -0.0 : 0.0;
    if (!isfinite(nearest) || double_bits(nearest) & 1)
        return nearest;
    double b_taken = nearest - a;
    double error = (a - (nearest - b_taken)) + (b - b_taken);
    return error == 0 ? nearest : nextafter(nearest, copysign(INFINITY, error));
}

static double quotient(double a, double b, npu_float_state *state)
{
    if (b == 0 && a != 0 && isfinite(a))
        state->flags |= NPU_DIVIDE_BY_ZERO;
    return checked(a / b, a, b, state);
}

static double root(double a, npu_float_state *state)
{
    return checked(sqrt(a), a, a, state);
}

/* Saturates, and takes NaN as too large. */
static uint32_t to_integer(double value, int64_t least, int64_t most, npu_float_state *state)
{
    int64_t whole = value < 0 ? INT64_MIN : INT64_MAX;
    bool inexact = false;
    if (fabs(value) < 0x1p40) {
        whole = (int64_t)round_to_unit(unpack(value), 0, state->rounding, &inexact);
        whole = value < 0 ? -whole : whole;
    }
    int64_t clamped = npu_min(npu_max(whole, least), most);
    if (clamped != whole)
        state->flags |= NPU_INVALID;
    else if (inexact)
        state->flags |= NPU_INEXACT;
    return (uint32_t)clamped;
}

static void flag_nans(npu_float_format f, uint32_t a, uint32_t b, bool any, npu_float_state *state)
{
    double first = widen(f, a, state);
    double second = widen(f, b, state);
    if (any && isunordered(first, second))
        state->flags |= NPU_INVALID;
}

/* clang-format off */
#define A widen(f, a, state)
#define B widen(f, b, state)
#define C widen(f, c, state)
#define ROUNDED(name, value) case NPU_OP_##name: return narrow(f, value, state);
#define QUIET(name, result) case NPU_OP_##name: flag_nans(f, a, b, false, state); return result;
#define SIGNALING(name, result) case NPU_OP_##name: flag_nans(f, a, b, true, state); return result;
#define CASES_OF(T)                                                                                \
    ROUNDED(FADD_##T, sum(A, B, state))                                                            \
    ROUNDED(FSUB_##T, sum(A, -B, state))                                                           \
    ROUNDED(FMUL_##T, product(A, B, state))                                                        \
    ROUNDED(FDIV_##T, quotient(A, B, state))                                                       \
    ROUNDED(FSQRT_##T, root(A, state))                                                             \
    ROUNDED(FMADD_##T, sum(product(A, B, state), C, state))                                        \
    ROUNDED(FMSUB_##T, sum(product(A, B, state), -C, state))                                       \
    ROUNDED(FNMSUB_##T, sum(-product(A, B, state), C, state))                                      \
    ROUNDED(FNMADD_##T, sum(-product(A, B, state), -C, state))                                     \
    ROUNDED(FCVT_##T##_W, (int32_t)a)                                                              \
    ROUNDED(FCVT_##T##_WU, a)                                                                      \
    NPU_QUIET_COMPARISONS(QUIET, T, f)                                                             \
    NPU_SIGNALING_COMPARISONS(SIGNALING, T, f)                                                     \
    case NPU_OP_FCVT_W_##T: return to_integer(A, INT32_MIN, INT32_MAX, state);                     \
    case NPU_OP_FCVT_WU_##T: return to_integer(A, 0, UINT32_MAX, state);

static uint32_t half_operation(npu_op op, uint32_t a, uint32_t b, uint32_t c,
                               npu_float_state *state)
{
    const npu_float_format f = NPU_HALF;
    switch (op) {
    CASES_OF(H)
    ROUNDED(FCVT_H_S, widen(NPU_SINGLE, a, state))
    default: assert(!"the instruction neither rounds nor compares"); return 0;
    }
}

uint32_t npu_softfloat(npu_op op, uint32_t a, uint32_t b, uint32_t c, npu_float_state *state)
{
    const npu_float_format f = NPU_SINGLE;
    switch (op) {
    CASES_OF(S)
    ROUNDED(FCVT_S_H, widen(NPU_HALF, a, state))
    default: return half_operation(op, a, b, c, state);
    }
}
/* clang-format on */
