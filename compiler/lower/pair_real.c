/* Conversions between pairs and floats, and the division that builds on them. */
#include "compiler/lower/pair.h"

#define LOW(pair) npu_pair_low(pair)
#define HIGH(pair) npu_pair_high(l, pair)
#define NUMBER(number) npu_term_float(l, number)
#define MULTIPLY_ADD(a, b, c) npu_term3(l, NPU_IR_FMA, a, b, c)
#define REAL_IF(condition, a, b) npu_term3(l, NPU_IR_FSELECT, a, b, condition)

enum {
    DIVISION_STEPS = 4,
    FLOAT_INFINITY = 0x7f800000,
    FLOAT_NAN = 0x7fc00000,
    DOUBLE_INFINITY = 0x7ff00000, /* its high word */
    DOUBLE_BIAS = 1023,
    EXTRA_BIAS = DOUBLE_BIAS - 127,
};

static npu_term *is_set(npu_lowering *l, npu_term *word)
{
    return WIDE2(MINU, word, WORD(1));
}

/* 48 bits are two exact floats, whose sum rounds once. Of more, the lowest 16 only break a tie. */
npu_term *npu_pair_to_float(npu_lowering *l, npu_term *pair, bool is_signed)
{
    if (npu_pair_is_short(pair) && (is_signed || pair->bounds.least >= 0))
        return WIDE1(FROM_INT, LOW(pair));
    npu_term *top = is_signed ? WIDE2(ADD, HIGH(pair), WORD(1 << 16)) : HIGH(pair);
    npu_term *is_long = WIDE2(SHRU, top, WORD(is_signed ? 17 : 16));
    npu_term *upper = is_signed ? WIDE2(SHR, pair, WORD(16)) : WIDE2(SHRU, pair, WORD(16));
    npu_term *tie = is_set(l, WIDE2(AND, LOW(pair), WORD(0xffff)));
    npu_term *low = WIDE_IF(is_long, WIDE2(OR, LOW(upper), tie), LOW(pair));
    npu_term *high = WIDE_IF(is_long, HIGH(upper), HIGH(pair));
    npu_term *first = WIDE2(OR, WIDE2(SHL, high, WORD(8)), WIDE2(SHRU, low, WORD(24)));
    npu_term *y = MULTIPLY_ADD(WIDE1(FROM_INT, first), NUMBER(0x1p24),
                               WIDE1(FROM_INT, WIDE2(AND, low, WORD(0xffffff))));
    return REAL_IF(is_long, WIDE2(FMUL, y, NUMBER(0x1p16)), y);
}

/* Of a float below 2^64. */
static npu_term *whole_part(npu_lowering *l, npu_term *x)
{
    npu_term *high = WIDE1(TO_UINT, WIDE2(FMUL, x, NUMBER(0x1p-32)));
    npu_term *low = WIDE1(TO_UINT, MULTIPLY_ADD(WIDE1(FROM_UINT, high), NUMBER(-0x1p32), x));
    return npu_pair_of(l, low, high, NPU_ANY_PAIR);
}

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
    return with_sign(l, whole_part(l, size), WIDE2(FLT, size, NUMBER(is_signed ? 0x1p63 : 0x1p64)),
                     WIDE2(FLT, x, NUMBER(0)), is_signed);
}

/* Within 2^-23. */
static npu_term *roughly(npu_lowering *l, npu_term *pair)
{
    return MULTIPLY_ADD(WIDE1(FROM_UINT, HIGH(pair)), NUMBER(0x1p32), WIDE1(FROM_UINT, LOW(pair)));
}

/* Each step guesses the quotient in floats, too low by at most 2^-20 of it and its fraction. After
 * the last, the divisor fits at most once more. */
npu_term *npu_pair_divide(npu_lowering *l, npu_term *dividend, npu_term *divisor, bool gives_rest)
{
    npu_term *inverse = WIDE2(FDIV, NUMBER(1 - 0x1p-21), roughly(l, divisor));
    npu_term *rest = dividend, *quotient = npu_pair_number(l, 0);
    for (int step = 0; step < DIVISION_STEPS; step++) {
        npu_term *guess = whole_part(l, WIDE2(FMUL, roughly(l, rest), inverse));
        rest = WIDE2(SUB, rest, WIDE2(MUL, guess, divisor));
        quotient = WIDE2(ADD, guess, quotient);
    }
    npu_term *is_done = WIDE2(LTU, rest, divisor);
    if (gives_rest)
        return WIDE_IF(is_done, rest, WIDE2(SUB, rest, divisor));
    return WIDE2(ADD, quotient, npu_pair_extend(l, WIDE2(XOR, is_done, WORD(1)), NPU_BOOL));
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
    npu_term *size = WIDE2(OR, WIDE2(AND, HIGH(bits), WORD(INT32_MAX)), is_set(l, LOW(bits)));
    return WIDE2(LT, WORD(DOUBLE_INFINITY), size);
}

/* Rounding may carry from the mantissa into the exponent, up to infinity. */
npu_term *npu_double_to_float(npu_lowering *l, npu_term *bits)
{
    npu_term *exponent = WIDE2(SUB, exponent_of(l, bits), WORD(EXTRA_BIAS + 1));
    npu_term *mantissa = WIDE2(OR, LOW(WIDE2(SHRU, mantissa_of(l, bits), WORD(22))),
                               is_set(l, WIDE2(SHL, LOW(bits), WORD(10))));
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
