#include "compiler/lower/pair_real.h"

enum {
    FLOAT_INFINITY = 0x7f800000,
    FLOAT_NAN = 0x7fc00000,
    DOUBLE_INFINITY = 0x7ff00000, /* its high word */
    DOUBLE_BIAS = 1023,
    EXTRA_BIAS = DOUBLE_BIAS - 127,
};

static npu_term *with_sign(npu_lowering *l, npu_term *size, npu_term *fits, npu_term *is_negative,
                           bool is_signed)
{
    npu_term *most = npu_pair_number(l, is_signed ? INT64_MAX : -1);
    npu_term *negative =
        is_signed ? WIDE_IF(fits, WIDE2(SUB, WORD(0), size), npu_pair_number(l, INT64_MIN))
                  : WORD(0);
    return WIDE_IF(is_negative, negative, WIDE_IF(fits, size, most));
}

npu_term *npu_pair_from_float(npu_lowering *l, npu_term *x, bool is_signed)
{
    npu_term *size = WIDE1(FABS, x);
    return with_sign(l, npu_pair_whole_part(l, size),
                     WIDE2(FLT, size, NUMBER(is_signed ? 0x1p63 : 0x1p64)),
                     WIDE2(FLT, x, NUMBER(0)), is_signed);
}

static npu_term *exponent_of(npu_lowering *l, npu_term *bits)
{
    return WIDE2(SHRU, WIDE2(AND, HIGH(bits), WORD(DOUBLE_INFINITY)), WORD(20));
}

/* With the leading 1, in 53 bits. */
static npu_term *mantissa_of(npu_lowering *l, npu_term *bits)
{
    npu_term *high = WIDE2(OR, WIDE2(AND, HIGH(bits), WORD(0xfffff)), WORD(0x100000));
    return npu_pair_of(l, LOW(bits), high, NPU_ANY_PAIR);
}

static npu_term *is_nan(npu_lowering *l, npu_term *bits)
{
    npu_term *size = WIDE2(OR, WIDE2(AND, HIGH(bits), WORD(INT32_MAX)), IS_SET(LOW(bits)));
    return WIDE2(LT, WORD(DOUBLE_INFINITY), size);
}

/* Rounding may carry from the mantissa into the exponent, up to infinity. */
npu_term *npu_double_to_float(npu_lowering *l, npu_term *bits)
{
    npu_term *exponent = WIDE2(SUB, exponent_of(l, bits), WORD(EXTRA_BIAS + 1));
    npu_term *mantissa = WIDE2(OR, LOW(WIDE2(SHRU, mantissa_of(l, bits), WORD(22))),
                               IS_SET(WIDE2(SHL, LOW(bits), WORD(10))));
    npu_term *dropped = WIDE2(SUB, WORD(7), WIDE2(MIN, exponent, WORD(0)));
    npu_term *is_odd = WIDE2(AND, WIDE2(SHRU, mantissa, dropped), WORD(1));
    npu_term *below_half = WIDE2(SHRU, WORD(INT32_MAX), WIDE2(SUB, WORD(32), dropped));
    npu_term *kept = WIDE2(SHRU, WIDE2(ADD, WIDE2(ADD, mantissa, below_half), is_odd), dropped);
    npu_term *scale = WIDE2(SHL, WIDE2(MIN, WIDE2(MAX, exponent, WORD(0)), WORD(254)), WORD(23));
    npu_term *size = WIDE2(MINU, WIDE2(ADD, scale, kept), WORD(FLOAT_INFINITY));
    size = WIDE_IF(is_nan(l, bits), WORD(FLOAT_NAN),
                   WIDE_IF(WIDE2(LT, dropped, WORD(32)), size, WORD(0)));
    return WIDE1(FROM_BITS, WIDE2(OR, size, WIDE2(AND, HIGH(bits), WORD(INT32_MIN))));
}

npu_term *npu_double_from_float(npu_lowering *l, npu_term *x)
{
    npu_term *size = WIDE1(FABS, x), *is_subnormal = WIDE2(FLT, size, NUMBER(0x1p-126));
    npu_term *bits = WIDE1(TO_BITS, REAL_IF(is_subnormal, WIDE2(FMUL, size, NUMBER(0x1p64)), size));
    npu_term *bias =
        WIDE_IF(WIDE2(LT, bits, WORD(FLOAT_INFINITY)),
                WIDE_IF(is_subnormal, WORD((EXTRA_BIAS - 64) << 20), WORD(EXTRA_BIAS << 20)),
                WORD(DOUBLE_INFINITY - (FLOAT_INFINITY >> 3)));
    npu_term *high = WIDE_IF(bits, WIDE2(ADD, WIDE2(SHRU, bits, WORD(3)), bias), WORD(0));
    return npu_pair_of(l, WIDE2(SHL, bits, WORD(29)),
                       WIDE2(OR, high, WIDE2(AND, WIDE1(TO_BITS, x), WORD(INT32_MIN))),
                       NPU_ANY_PAIR);
}

npu_term *npu_double_to_integer(npu_lowering *l, npu_term *bits, bool is_signed)
{
    npu_term *exponent = WIDE2(SUB, exponent_of(l, bits), WORD(DOUBLE_BIAS));
    npu_term *size =
        WIDE2(SHRU, WIDE2(SHL, mantissa_of(l, bits), WORD(11)), WIDE2(SUB, WORD(63), exponent));
    npu_term *is_negative = WIDE_IF(is_nan(l, bits), WORD(0), WIDE2(SHRU, HIGH(bits), WORD(31)));
    return with_sign(l, WIDE_IF(WIDE2(LT, exponent, WORD(0)), WORD(0), size),
                     WIDE2(LT, exponent, WORD(is_signed ? 63 : 64)), is_negative, is_signed);
}
