#include "compiler/lower/pair.h"

#include <math.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/term.h"

static const npu_bounds ANY_WORD = {INT32_MIN, INT32_MAX};

npu_bounds npu_bounds_union(npu_bounds a, npu_bounds b)
{
    return (npu_bounds){fmin(a.least, b.least), fmax(a.most, b.most)};
}

/* Beyond 2^53 a bound is rounded, and a difference of two could come out too small. */
static npu_bounds settled(npu_bounds bounds)
{
    return bounds.least > -0x1p53 && bounds.most < 0x1p53 ? bounds : NPU_ANY_PAIR;
}

bool npu_bounds_are_short(npu_bounds bounds)
{
    return bounds.least >= INT32_MIN && bounds.most <= INT32_MAX;
}

static double magnitude(npu_bounds bounds)
{
    return fmax(-bounds.least, bounds.most);
}

npu_term *npu_pair_of(npu_lowering *l, npu_term *low, npu_term *high, npu_bounds bounds)
{
    npu_term *pair =
        npu_term_of(l, NPU_TERM_PAIR, low, npu_bounds_are_short(bounds) ? NULL : high, NULL);
    pair->bounds = settled(bounds);
    return pair;
}

npu_term *npu_pair_number(npu_lowering *l, int64_t number)
{
    return npu_pair_of(l, WORD(number), WORD(number >> 32),
                       (npu_bounds){(double)number, (double)number});
}

npu_term *npu_pair_extend(npu_lowering *l, npu_term *word, npu_dtype type)
{
    if (npu_is_pair(word))
        return word;
    bool is_unsigned = type == NPU_U32 || type == NPU_U64;
    if (word->kind == NPU_IR_CONST)
        return npu_pair_number(l, is_unsigned ? (int64_t)word->bits : (int32_t)word->bits);
    npu_bounds bounds = {fmax((double)npu_dtype_min(type), INT32_MIN),
                         fmin((double)npu_dtype_max(type), is_unsigned ? UINT32_MAX : INT32_MAX)};
    return npu_pair_of(l, word, WORD(0), bounds);
}

npu_term *npu_pair_high(npu_lowering *l, const npu_term *pair)
{
    if (!npu_pair_is_short(pair))
        return pair->operands[1];
    return pair->bounds.least >= 0 ? WORD(0) : WIDE2(SHR, npu_pair_low(pair), WORD(31));
}

/* What a trap needs to show the number: 0 if the low word alone holds it. */
static npu_term *excess(npu_lowering *l, npu_term *pair, bool is_signed)
{
    return is_signed ? WIDE2(ADD, HIGH(pair), WIDE2(SHRU, LOW(pair), WORD(31))) : HIGH(pair);
}

static npu_shown shown(bool is_signed)
{
    return is_signed ? NPU_SHOW_SIGNED_PAIR : NPU_SHOW_UNSIGNED_PAIR;
}

npu_term *npu_pair_narrow(npu_lowering *l, npu_term *pair, npu_dtype type)
{
    bool is_signed = type != NPU_U64;
    if (npu_pair_is_short(pair) && (is_signed || pair->bounds.least >= 0))
        return LOW(pair);
    return npu_term_add_trap(
        l, npu_term_of(l, NPU_IR_TRAP, LOW(pair), excess(l, pair, is_signed), WORD(1)),
        (npu_trap){"", shown(is_signed), " is out of range; the device takes it in 32 bits"});
}

npu_term *npu_pair_dividend(npu_lowering *l, npu_term *dividend, npu_term *divisor, bool is_signed)
{
    npu_term *a = npu_pair_extend(l, dividend, NPU_I32), *b = npu_pair_extend(l, divisor, NPU_I32);
    npu_term *is_set = WIDE2(OR, LOW(b), HIGH(b));
    if (is_set->kind == NPU_IR_CONST && is_set->bits)
        return a;
    npu_term *low =
        npu_term_add_trap(l,
                          npu_term_of(l, NPU_IR_TRAP, LOW(a),
                                      WIDE_IF(is_set, WORD(0), excess(l, a, is_signed)), is_set),
                          (npu_trap){"it divides ", shown(is_signed), " by 0"});
    return npu_pair_of(l, low, HIGH(a), a->bounds);
}

static bool is_word(const npu_term *term, uint32_t bits)
{
    return term->kind == NPU_IR_CONST && term->bits == bits;
}

/* The high words of constants and of unsigned values are mostly 0, which saves most of the work. */
static npu_term *of_words(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c)
{
    if (c && kind == NPU_IR_SELECT && c->kind == NPU_IR_CONST)
        return c->bits ? a : b;
    if (!b || c || npu_ir_term_info(kind)->takes_float)
        return npu_term_of(l, kind, a, b, c);
    if (a->kind == NPU_IR_CONST && b->kind == NPU_IR_CONST)
        return WORD(npu_ir_evaluate(kind, a->bits, b->bits, 0));
    bool joins = kind == NPU_IR_ADD || kind == NPU_IR_OR || kind == NPU_IR_XOR;
    bool masks = kind == NPU_IR_MUL || kind == NPU_IR_MULHU || kind == NPU_IR_AND;
    if (is_word(b, 0) && (joins || kind == NPU_IR_SUB || kind == NPU_IR_SHL || kind == NPU_IR_SHRU))
        return a;
    if (is_word(a, 0) && joins)
        return b;
    if ((is_word(b, 0) && (masks || kind == NPU_IR_LTU)) || (is_word(a, 0) && masks))
        return WORD(0);
    return npu_term_of(l, kind, a, b, NULL);
}

static npu_term *sum(npu_lowering *l, npu_term *a, npu_term *b)
{
    npu_term *low = WIDE2(ADD, LOW(a), LOW(b));
    npu_term *high = WIDE2(ADD, WIDE2(ADD, HIGH(a), HIGH(b)), WIDE2(LTU, low, LOW(b)));
    npu_bounds x = a->bounds, y = b->bounds;
    return npu_pair_of(l, low, high, (npu_bounds){x.least + y.least, x.most + y.most});
}

static npu_term *difference(npu_lowering *l, npu_term *a, npu_term *b)
{
    npu_term *high = WIDE2(SUB, WIDE2(SUB, HIGH(a), HIGH(b)), WIDE2(LTU, LOW(a), LOW(b)));
    npu_bounds x = a->bounds, y = b->bounds;
    return npu_pair_of(l, WIDE2(SUB, LOW(a), LOW(b)), high,
                       (npu_bounds){x.least - y.most, x.most - y.least});
}

static npu_bounds scaled(npu_bounds x, double factor)
{
    return (npu_bounds){fmin(x.least * factor, x.most * factor),
                        fmax(x.least * factor, x.most * factor)};
}

static npu_term *product(npu_lowering *l, npu_term *a, npu_term *b)
{
    npu_term *across = WIDE2(ADD, WIDE2(MUL, LOW(a), HIGH(b)), WIDE2(MUL, HIGH(a), LOW(b)));
    return npu_pair_of(
        l, WIDE2(MUL, LOW(a), LOW(b)), WIDE2(ADD, WIDE2(MULHU, LOW(a), LOW(b)), across),
        npu_bounds_union(scaled(a->bounds, b->bounds.least), scaled(a->bounds, b->bounds.most)));
}

static bool are_short(const npu_term *a, const npu_term *b)
{
    return npu_pair_is_short(a) && npu_pair_is_short(b);
}

static bool are_natural(const npu_term *a, const npu_term *b)
{
    return a->bounds.least >= 0 && b->bounds.least >= 0;
}

static npu_term *bitwise(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    npu_bounds bounds = are_short(a, b) ? ANY_WORD : NPU_ANY_PAIR;
    if (kind == NPU_IR_AND && (a->bounds.least >= 0 || b->bounds.least >= 0))
        bounds = (npu_bounds){0, (b->bounds.least >= 0 ? b : a)->bounds.most};
    return npu_pair_of(l, of_words(l, kind, LOW(a), LOW(b), NULL),
                       of_words(l, kind, HIGH(a), HIGH(b), NULL), bounds);
}

/* Extending the sign keeps the unsigned order too. */
static npu_term *comparison(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    if (are_short(a, b))
        return of_words(l, kind, LOW(a), LOW(b), NULL);
    npu_term *high_differs = WIDE2(XOR, HIGH(a), HIGH(b));
    if (kind == NPU_IR_EQ)
        return WIDE2(LTU, WIDE2(OR, high_differs, WIDE2(XOR, LOW(a), LOW(b))), WORD(1));
    return WIDE_IF(high_differs, of_words(l, kind, HIGH(a), HIGH(b), NULL),
                   WIDE2(LTU, LOW(a), LOW(b)));
}

static npu_term *choice(npu_lowering *l, npu_term *condition, npu_term *a, npu_term *b,
                        npu_bounds bounds)
{
    return npu_pair_of(l, WIDE_IF(condition, LOW(a), LOW(b)), WIDE_IF(condition, HIGH(a), HIGH(b)),
                       bounds);
}

static npu_term *extreme(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    bool is_least = kind == NPU_IR_MIN || kind == NPU_IR_MINU;
    bool is_signed = kind == NPU_IR_MIN || kind == NPU_IR_MAX;
    double (*pick)(double, double) = is_least ? fmin : fmax;
    npu_bounds x = a->bounds, y = b->bounds, bounds = npu_bounds_union(x, y);
    if (is_signed || are_natural(a, b))
        bounds = (npu_bounds){pick(x.least, y.least), pick(x.most, y.most)};
    else if (is_least && y.least >= 0)
        bounds = (npu_bounds){0, y.most};
    if (are_short(a, b))
        return npu_pair_of(l, of_words(l, kind, LOW(a), LOW(b), NULL), NULL, bounds);
    npu_term *is_less = comparison(l, is_signed ? NPU_IR_LT : NPU_IR_LTU, a, b);
    return choice(l, is_less, is_least ? a : b, is_least ? b : a, bounds);
}

static npu_term *shifted(npu_lowering *l, int kind, npu_term *a, npu_term *count)
{
    npu_term *crosses = WIDE2(AND, count, WORD(32)), *rest = WIDE2(XOR, count, WORD(31));
    if (kind == NPU_IR_SHL) {
        npu_term *low = WIDE2(SHL, LOW(a), count);
        npu_term *carried = WIDE2(SHRU, WIDE2(SHRU, LOW(a), WORD(1)), rest);
        npu_term *high = WIDE2(OR, WIDE2(SHL, HIGH(a), count), carried);
        return npu_pair_of(l, WIDE_IF(crosses, WORD(0), low), WIDE_IF(crosses, low, high),
                           NPU_ANY_PAIR);
    }
    npu_term *high = of_words(l, kind, HIGH(a), count, NULL);
    npu_term *carried = WIDE2(SHL, WIDE2(SHL, HIGH(a), WORD(1)), rest);
    npu_term *low = WIDE2(OR, WIDE2(SHRU, LOW(a), count), carried);
    npu_term *sign = kind == NPU_IR_SHR ? WIDE2(SHR, HIGH(a), WORD(31)) : WORD(0);
    bool shrinks = kind == NPU_IR_SHR || a->bounds.least >= 0;
    return npu_pair_of(l, WIDE_IF(crosses, high, low), WIDE_IF(crosses, sign, high),
                       shrinks ? npu_bounds_union(a->bounds, (npu_bounds){0}) : NPU_ANY_PAIR);
}

#define MULTIPLY_ADD(a, b, c) npu_term_of(l, NPU_IR_FMA, a, b, c)

enum { DIVISION_STEPS = 4 };

/* 48 bits are two exact floats, whose sum rounds once. Of more, the lowest 16 only break a tie. */
static npu_term *to_float(npu_lowering *l, npu_term *pair, bool is_signed)
{
    if (npu_pair_is_short(pair) && (is_signed || pair->bounds.least >= 0))
        return WIDE1(FROM_INT, LOW(pair));
    npu_term *top = is_signed ? WIDE2(ADD, HIGH(pair), WORD(1 << 16)) : HIGH(pair);
    npu_term *is_long = WIDE2(SHRU, top, WORD(is_signed ? 17 : 16));
    npu_term *upper = is_signed ? WIDE2(SHR, pair, WORD(16)) : WIDE2(SHRU, pair, WORD(16));
    npu_term *tie = IS_SET(WIDE2(AND, LOW(pair), WORD(0xffff)));
    npu_term *low = WIDE_IF(is_long, WIDE2(OR, LOW(upper), tie), LOW(pair));
    npu_term *high = WIDE_IF(is_long, HIGH(upper), HIGH(pair));
    npu_term *first = WIDE2(OR, WIDE2(SHL, high, WORD(8)), WIDE2(SHRU, low, WORD(24)));
    npu_term *y = MULTIPLY_ADD(WIDE1(FROM_INT, first), NUMBER(0x1p24),
                               WIDE1(FROM_INT, WIDE2(AND, low, WORD(0xffffff))));
    return REAL_IF(is_long, WIDE2(FMUL, y, NUMBER(0x1p16)), y);
}

npu_term *npu_pair_whole_part(npu_lowering *l, npu_term *x)
{
    npu_term *high = WIDE1(TO_UINT, WIDE2(FMUL, x, NUMBER(0x1p-32)));
    npu_term *low = WIDE1(TO_UINT, MULTIPLY_ADD(WIDE1(FROM_UINT, high), NUMBER(-0x1p32), x));
    return npu_pair_of(l, low, high, NPU_ANY_PAIR);
}

/* Within 2^-23. */
static npu_term *roughly(npu_lowering *l, npu_term *pair)
{
    return MULTIPLY_ADD(WIDE1(FROM_UINT, HIGH(pair)), NUMBER(0x1p32), WIDE1(FROM_UINT, LOW(pair)));
}

/* Of unsigned pairs. Each step guesses the quotient in floats, too low by at most 2^-20 of it and
 * its fraction. After the last, the divisor fits at most once more. */
static npu_term *divide_unsigned(npu_lowering *l, npu_term *dividend, npu_term *divisor,
                                 bool gives_rest)
{
    npu_term *inverse = WIDE2(FDIV, NUMBER(1 - 0x1p-21), roughly(l, divisor));
    npu_term *rest = dividend, *quotient = npu_pair_number(l, 0);
    for (int step = 0; step < DIVISION_STEPS; step++) {
        npu_term *guess = npu_pair_whole_part(l, WIDE2(FMUL, roughly(l, rest), inverse));
        rest = WIDE2(SUB, rest, WIDE2(MUL, guess, divisor));
        quotient = WIDE2(ADD, guess, quotient);
    }
    npu_term *is_done = WIDE2(LTU, rest, divisor);
    if (gives_rest)
        return WIDE_IF(is_done, rest, WIDE2(SUB, rest, divisor));
    return WIDE2(ADD, quotient, npu_pair_extend(l, WIDE2(XOR, is_done, WORD(1)), NPU_BOOL));
}

static npu_term *is_negative(npu_lowering *l, npu_term *x)
{
    return x->bounds.least >= 0 ? WORD(0) : WIDE2(SHRU, HIGH(x), WORD(31));
}

static npu_term *negated_if(npu_lowering *l, npu_term *condition, npu_term *x)
{
    return WIDE_IF(condition, WIDE2(SUB, WORD(0), x), x);
}

static npu_term *division(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    bool is_signed = kind == NPU_IR_DIV || kind == NPU_IR_REM;
    bool gives_rest = kind == NPU_IR_REM || kind == NPU_IR_REMU;
    double most = magnitude(a->bounds);
    most = gives_rest ? fmin(most, magnitude(b->bounds)) : most;
    npu_bounds bounds = are_natural(a, b) ? (npu_bounds){0, most}
                        : is_signed       ? (npu_bounds){-most, most}
                                          : NPU_ANY_PAIR;
    if (are_short(a, b) && npu_bounds_are_short(bounds))
        return npu_pair_of(l, of_words(l, kind, LOW(a), LOW(b), NULL), NULL, bounds);
    npu_term *a_sign = is_signed ? is_negative(l, a) : WORD(0);
    npu_term *b_sign = is_signed ? is_negative(l, b) : WORD(0);
    npu_term *y =
        divide_unsigned(l, negated_if(l, a_sign, a), negated_if(l, b_sign, b), gives_rest);
    y = negated_if(l, gives_rest ? a_sign : WIDE2(XOR, a_sign, b_sign), y);
    return npu_pair_of(l, LOW(y), HIGH(y), bounds);
}

npu_term *npu_pair_apply(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c)
{
    if (c && npu_is_pair(c))
        c = npu_pair_is_short(c) ? LOW(c) : WIDE2(OR, LOW(c), HIGH(c));
    if (!npu_is_pair(a) && !(b && npu_is_pair(b)))
        return of_words(l, kind, a, b, c);
    if (!b)
        return to_float(l, a, kind == NPU_IR_FROM_INT);
    a = npu_pair_extend(l, a, NPU_I32);
    b = npu_pair_extend(l, b, NPU_I32);
    switch (kind) {
    case NPU_IR_ADD: return sum(l, a, b);
    case NPU_IR_SUB: return difference(l, a, b);
    case NPU_IR_MUL: return product(l, a, b);
    case NPU_IR_DIV:
    case NPU_IR_DIVU:
    case NPU_IR_REM:
    case NPU_IR_REMU: return division(l, kind, a, b);
    case NPU_IR_MIN:
    case NPU_IR_MAX:
    case NPU_IR_MINU:
    case NPU_IR_MAXU: return extreme(l, kind, a, b);
    case NPU_IR_AND:
    case NPU_IR_OR:
    case NPU_IR_XOR: return bitwise(l, kind, a, b);
    case NPU_IR_SHL:
    case NPU_IR_SHR:
    case NPU_IR_SHRU: return shifted(l, kind, a, LOW(b));
    case NPU_IR_LT:
    case NPU_IR_LTU:
    case NPU_IR_EQ: return comparison(l, kind, a, b);
    case NPU_IR_SELECT: return choice(l, c, a, b, npu_bounds_union(a->bounds, b->bounds));
    default: NPU_UNSUPPORTED(l, "it needs %s in 64 bits", npu_ir_term_info(kind)->name);
    }
}
