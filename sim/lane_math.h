/* Round-to-nearest arithmetic in the host's floats, without branches. It uses only operations that
 * IEEE 754 defines exactly, so every host gives the same bits. */
#ifndef NPU_SIM_LANE_MATH_H
#define NPU_SIM_LANE_MATH_H

#include <math.h>

#include "sim/float_bits.h"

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

static NPU_ALWAYS_INLINE uint32_t npu_quantize(float x, int32_t zero, float least, float most)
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

/* e^x = 2^n e^r with |r| <= ln 2 / 2, where Taylor's series to r^7 errs by a tenth of a place. */
static NPU_ALWAYS_INLINE float npu_exp(float x)
{
    /* Masked-out scores are common, and a product that underflows is slow on some hosts. */
    bool vanishes = x < -104.0F;
    float bounded = npu_clamp(vanishes ? 0.0F : x, -104.0F, 89.0F);
    float n = nearbyintf(bounded * 1.44269504F);
    float r = bounded - n * NPU_LN2_HIGH - n * NPU_LN2_LOW;
    float tail = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
    tail = 1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * tail));
    /* Two factors, since 2^n alone may be out of range. */
    int32_t first = (int32_t)n >> 1;
    float result = (1.0F + (r + r * r * tail)) * npu_power_of_two(first) *
                   npu_power_of_two((int32_t)n - first);
    result = vanishes ? 0.0F : result;
    return isnan(x) ? x : result;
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
