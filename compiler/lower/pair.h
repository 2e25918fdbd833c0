/* Terms of 64 bits, as pairs of the device's 32-bit words. npu_term1 to npu_term3 take a pair for
 * any integer operand, and extend the sign of the others, so a formula serves both widths. A pair
 * knows its range. One that is short, which means within int32, has no high word and pays for none.
 */
#ifndef NPU_COMPILER_LOWER_PAIR_H
#define NPU_COMPILER_LOWER_PAIR_H

#include "compiler/lower/term.h"

static inline bool npu_is_pair(const npu_term *term)
{
    return term->kind == NPU_TERM_PAIR;
}

static inline bool npu_pair_is_short(const npu_term *pair)
{
    return !pair->operands[1];
}

/* Ranges are those of the bits as an int64. One that may wrap counts as this. */
#define NPU_ANY_PAIR ((npu_bounds){-0x1p63, 0x1p63})

npu_bounds npu_bounds_union(npu_bounds a, npu_bounds b);
bool npu_bounds_are_short(npu_bounds bounds);

/* `high` may be NULL if the range is short. */
npu_term *npu_pair_of(npu_lowering *l, npu_term *low, npu_term *high, npu_bounds bounds);
npu_term *npu_pair_number(npu_lowering *l, int64_t number);
/* From a word that holds an integer of that type. A pair stays as it is. */
npu_term *npu_pair_extend(npu_lowering *l, npu_term *word, npu_dtype type);

static inline npu_term *npu_pair_low(const npu_term *pair)
{
    return pair->operands[0];
}

npu_term *npu_pair_high(npu_lowering *l, const npu_term *pair);

/* Of a float below 2^64. */
npu_term *npu_pair_whole_part(npu_lowering *l, npu_term *x);

/* The word that equals an int64 or uint64. The run stops at the current node if there is none. */
npu_term *npu_pair_narrow(npu_lowering *l, npu_term *pair, npu_dtype type);

/* The dividend, which stops the run at the current node if the divisor is 0. */
npu_term *npu_pair_dividend(npu_lowering *l, npu_term *dividend, npu_term *divisor, bool is_signed);

/* npu_term3, for words or pairs. Shifts of a pair use 6 bits. Constant words are folded. */
npu_term *npu_pair_apply(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c);

/* A notation for that, with the lowering `l` of the function around it. */
#define LOW(pair) npu_pair_low(pair)
#define HIGH(pair) npu_pair_high(l, pair)
#define NUMBER(number) npu_term_float(l, number)
#define WORD(number) npu_term_int(l, (int32_t)(number))
#define WIDE1(KIND, a) npu_pair_apply(l, NPU_IR_##KIND, a, NULL, NULL)
#define WIDE2(KIND, a, b) npu_pair_apply(l, NPU_IR_##KIND, a, b, NULL)
#define REAL_IF(condition, a, b) npu_term_of(l, NPU_IR_FSELECT, a, b, condition)
#define IS_SET(word) WIDE2(MINU, word, WORD(1))
#define WIDE_IF(condition, a, b) npu_pair_apply(l, NPU_IR_SELECT, a, b, condition)

#endif
