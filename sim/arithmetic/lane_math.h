/* Round-to-nearest arithmetic in the host's floats, without branches. It uses only operations that
 * IEEE 754 defines exactly, so every host gives the same bits. */
#ifndef NPU_SIM_ARITHMETIC_LANE_MATH_H
#define NPU_SIM_ARITHMETIC_LANE_MATH_H

#include <math.h>

#include "sim/arithmetic/float_bits.h"

/* Hosts differ in which NaN they make. */
static NPU_ALWAYS_INLINE uint32_t npu_single_result(float x)
{
    return npu_select(isnan(x), npu_canonical_nan(NPU_SINGLE), npu_float_bits(x));
}

enum { NPU_HALF_SHIFT = 23 - 10, NPU_HALF_REBIAS = (127 - 15) << 23 };

static NPU_ALWAYS_INLINE float npu_half_source(uint32_t reg)
{
    uint32_t half = npu_unbox(NPU_HALF, reg);
    int32_t magnitude = (int32_t)npu_magnitude(NPU_HALF, half);
    uint32_t bits = ((uint32_t)magnitude << NPU_HALF_SHIFT) + NPU_HALF_REBIAS;
    bits = npu_select(magnitude >= 0x7c00, bits + NPU_HALF_REBIAS, bits);
    bits = npu_select(magnitude < 0x400, npu_float_bits((float)magnitude * 0x1p-24F), bits);
    return npu_bits_float(bits | (half & 0x8000) << 16);
}

static NPU_ALWAYS_INLINE uint32_t npu_half_result(float x)
{
    float size = fabsf(x);
    uint32_t bits = npu_float_bits(size);
    uint32_t half =
        (bits - NPU_HALF_REBIAS + 0xfff + (bits >> NPU_HALF_SHIFT & 1)) >> NPU_HALF_SHIFT;
    /* Beside 0.5, a single's last place is that of a subnormal half. */
    half = npu_select(size < 0x1p-14F, npu_float_bits(size + 0.5F) - npu_float_bits(0.5F), half);
    half = npu_select(size >= 0x1p16F, npu_infinity(NPU_HALF), half);
    half |= npu_float_bits(x) >> 16 & 0x8000;
    return npu_box(NPU_HALF, npu_select(isnan(x), npu_canonical_nan(NPU_HALF), half));
}

/* NaN gives `least`. */
static NPU_ALWAYS_INLINE float npu_clamp(float x, float least, float most)
{
    x = x > least ? x : least;
    return x < most ? x : most;
}

/* Truncates and saturates. NaN gives the largest. */
static NPU_ALWAYS_INLINE uint32_t npu_truncate_to_int(float x)
{
    int32_t whole = (int32_t)npu_clamp(x, -0x1p31F, 0x1.fffffep30F);
    return npu_select(x < 0x1p31F, (uint32_t)whole, INT32_MAX);
}

static NPU_ALWAYS_INLINE uint32_t npu_round_to_code(float x, int32_t zero, float least, float most)
{
    return (uint32_t)(int32_t)npu_clamp(nearbyintf(x) + (float)zero, least, most);
}

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define NPU_LN2_HIGH 0.693359375F
#define NPU_LN2_LOW (-2.12194440e-4F)

static NPU_ALWAYS_INLINE float npu_power_of_two(int32_t exponent)
{
    return npu_bits_float((uint32_t)(exponent + 127) << 23);
}

/* Below this, e^x is 0. Masked-out scores are common, and a product that underflows is slow on some
 * hosts, so the steps take 0 for such an x. */
#define NPU_EXP_LEAST (-104.0F)

static NPU_ALWAYS_INLINE float npu_exp_bounded(float x)
{
    x = x >= NPU_EXP_LEAST ? x : 0.0F;
    return x < 89.0F ? x : 89.0F;
}

static NPU_ALWAYS_INLINE float npu_exp_exponent(float bounded)
{
    return nearbyintf(bounded * 1.44269504F);
}

/* e^x = 2^n e^r with |r| <= ln 2 / 2. The three steps give r, e^r and e^x. */
static NPU_ALWAYS_INLINE float npu_exp_rest(float x)
{
    float bounded = npu_exp_bounded(x), n = npu_exp_exponent(bounded);
    return bounded - n * NPU_LN2_HIGH - n * NPU_LN2_LOW;
}

/* Taylor's series to r^7 errs by a tenth of a place. */
static NPU_ALWAYS_INLINE float npu_exp_series(float r)
{
    float tail = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
    tail = 1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * tail));
    return 1.0F + (r + r * r * tail);
}

static NPU_ALWAYS_INLINE float npu_exp_scale(float x, float series)
{
    /* Two factors, since 2^n alone may be out of range. */
    int32_t n = (int32_t)npu_exp_exponent(npu_exp_bounded(x));
    float result = series * npu_power_of_two(n >> 1) * npu_power_of_two(n - (n >> 1));
    result = x < NPU_EXP_LEAST ? 0.0F : result;
    return isnan(x) ? x : result;
}

static NPU_ALWAYS_INLINE float npu_exp(float x)
{
    return npu_exp_scale(x, npu_exp_series(npu_exp_rest(x)));
}

/* ln x = n ln 2 + ln(1 + f) with 1 + f within a factor of sqrt 2 of one. With s = f / (2 + f),
 * ln(1 + f) = 2 atanh s = f - s (f - 2 s^2 / 3 - 2 s^4 / 5 - ...). */
static NPU_ALWAYS_INLINE float npu_log(float x)
{
    bool subnormal = x < 0x1p-126F;
    uint32_t bits = npu_float_bits(subnormal ? x * 0x1p24F : x);
    int32_t exponent = (int32_t)(bits - npu_float_bits(0.70710678F)) >> 23;
    float f = npu_bits_float(bits - ((uint32_t)exponent << 23)) - 1.0F;
    float n = (float)exponent - (subnormal ? 24.0F : 0.0F);
    float s = f / (2.0F + f);
    float z = s * s;
    float tail = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
    float result = n * NPU_LN2_HIGH + (f - (s * (f - tail) - n * NPU_LN2_LOW));
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

#endif
