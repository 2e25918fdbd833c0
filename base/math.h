/* Small integer and bit-pattern helpers. */
#ifndef NPU_BASE_MATH_H
#define NPU_BASE_MATH_H

#include <stdint.h>
#include <string.h>

#define NPU_COUNT(array) (sizeof(array) / sizeof *(array))

static inline int64_t npu_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t npu_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t npu_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t npu_round_up(int64_t a, int64_t multiple)
{
    return npu_ceil_div(a, multiple) * multiple;
}

/* For a, b >= 0. */
static inline int64_t npu_gcd(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Rounds down. For a > 0. */
static inline int npu_log2(uint64_t a)
{
    return 63 - __builtin_clzll(a);
}

static inline uint32_t npu_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float npu_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
