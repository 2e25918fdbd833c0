/* Floating-point operations that need no rounding, on bit patterns. None branches, so that loops
 * over PEs vectorize. */
#ifndef NPU_SIM_ARITHMETIC_FLOAT_BITS_H
#define NPU_SIM_ARITHMETIC_FLOAT_BITS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/math.h"
#include "base/simd.h"

typedef struct {
    int exponent_bits, fraction_bits;
} npu_float_format;

#define NPU_SINGLE ((npu_float_format){8, 23})
#define NPU_HALF ((npu_float_format){5, 10})

static NPU_ALWAYS_INLINE uint32_t npu_select(bool condition, uint32_t if_true, uint32_t if_false)
{
    return condition ? if_true : if_false;
}

static NPU_ALWAYS_INLINE uint32_t npu_sign_bit(npu_float_format f)
{
    return 1U << (f.exponent_bits + f.fraction_bits);
}

static NPU_ALWAYS_INLINE uint32_t npu_infinity(npu_float_format f)
{
    return npu_sign_bit(f) - (1U << f.fraction_bits);
}

static NPU_ALWAYS_INLINE uint32_t npu_canonical_nan(npu_float_format f)
{
    return npu_infinity(f) | 1U << (f.fraction_bits - 1);
}

static NPU_ALWAYS_INLINE uint32_t npu_magnitude(npu_float_format f, uint32_t value)
{
    return value & (npu_sign_bit(f) - 1);
}

static NPU_ALWAYS_INLINE bool npu_is_nan(npu_float_format f, uint32_t value)
{
    return (int32_t)npu_magnitude(f, value) > (int32_t)npu_infinity(f);
}

static NPU_ALWAYS_INLINE bool npu_is_signaling(npu_float_format f, uint32_t value)
{
    return npu_is_nan(f, value) && npu_magnitude(f, value) < npu_canonical_nan(f);
}

/* A register holds a narrow value below ones. Anything else reads as NaN. */
static NPU_ALWAYS_INLINE uint32_t npu_box(npu_float_format f, uint32_t value)
{
    return value | -(npu_sign_bit(f) << 1);
}

static NPU_ALWAYS_INLINE uint32_t npu_unbox(npu_float_format f, uint32_t reg)
{
    return npu_select(reg == npu_box(f, reg), reg & ~npu_box(f, 0), npu_canonical_nan(f));
}

/* Integers in the order of the values, with -0 below +0. */
static NPU_ALWAYS_INLINE int32_t npu_float_rank(npu_float_format f, uint32_t value)
{
    int32_t negative = (int32_t)(value << (31 - f.exponent_bits - f.fraction_bits)) >> 31;
    return (int32_t)npu_magnitude(f, value) ^ negative;
}

static NPU_ALWAYS_INLINE uint32_t npu_float_of_rank(npu_float_format f, int32_t rank)
{
    uint32_t negative = (uint32_t)(rank >> 31);
    return ((uint32_t)rank ^ negative) | (negative & npu_sign_bit(f));
}

/* The rest take and give registers. */

/* `a` with the sign bit of `sign`. */
static NPU_ALWAYS_INLINE uint32_t npu_with_sign(npu_float_format f, uint32_t a, uint32_t sign)
{
    return npu_box(f, npu_magnitude(f, npu_unbox(f, a)) | (sign & npu_sign_bit(f)));
}

/* The lesser, or the greater. A NaN loses to a number. */
static NPU_ALWAYS_INLINE uint32_t npu_extreme(npu_float_format f, uint32_t a, uint32_t b,
                                              bool greater)
{
    a = npu_unbox(f, a);
    b = npu_unbox(f, b);
    int32_t worst = greater ? INT32_MIN : INT32_MAX;
    int32_t first = npu_is_nan(f, a) ? worst : npu_float_rank(f, a);
    int32_t second = npu_is_nan(f, b) ? worst : npu_float_rank(f, b);
    int32_t best = (greater ? first > second : first < second) ? first : second;
    return npu_box(f, npu_select(best == worst, npu_canonical_nan(f), npu_float_of_rank(f, best)));
}

/* The same, but a NaN wins. */
static NPU_ALWAYS_INLINE uint32_t npu_extreme_or_nan(npu_float_format f, uint32_t a, uint32_t b,
                                                     bool greater)
{
    a = npu_unbox(f, a);
    b = npu_unbox(f, b);
    int32_t first = npu_float_rank(f, a), second = npu_float_rank(f, b);
    uint32_t best = npu_select(greater ? first > second : first < second, a, b);
    best = npu_select(npu_is_nan(f, a), npu_canonical_nan(f), best);
    return npu_box(f, npu_select(npu_is_nan(f, b), npu_canonical_nan(f), best));
}

enum { NPU_LESS = 1, NPU_EQUAL = 2 };

/* 1 if `a` stands to `b` in one of `relations`. */
static NPU_ALWAYS_INLINE uint32_t npu_compare(npu_float_format f, uint32_t a, uint32_t b,
                                              uint32_t relations)
{
    a = npu_unbox(f, a);
    b = npu_unbox(f, b);
    uint32_t relation = npu_select(npu_float_rank(f, a) < npu_float_rank(f, b), NPU_LESS, 0);
    relation = npu_select(a == b, NPU_EQUAL, relation);
    relation = npu_select(npu_magnitude(f, a | b) == 0, NPU_EQUAL, relation);
    relation = npu_select(npu_is_nan(f, a), 0, npu_select(npu_is_nan(f, b), 0, relation));
    return npu_select(relation & relations, 1, 0);
}

/* Bits 0 to 7 run from -infinity to +infinity; 8 is a signaling NaN and 9 a quiet one. */
static NPU_ALWAYS_INLINE uint32_t npu_classify(npu_float_format f, uint32_t a)
{
    a = npu_unbox(f, a);
    uint32_t magnitude = npu_magnitude(f, a);
    uint32_t size =
        (magnitude != 0) + (magnitude >= 1U << f.fraction_bits) + (magnitude == npu_infinity(f));
    uint32_t number = npu_select(a & npu_sign_bit(f), 3 - size, 4 + size);
    return 1U << npu_select(npu_is_nan(f, a), 9 - npu_is_signaling(f, a), number);
}

#endif
