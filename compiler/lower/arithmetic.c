#include "compiler/lower/arithmetic.h"

#include <math.h>

npu_term *npu_term3(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c)
{
    if (npu_is_pair(a) || (b && npu_is_pair(b)) || (c && npu_is_pair(c)))
        return npu_pair_apply(l, kind, a, b, c);
    return npu_term_of(l, kind, a, b, c);
}

npu_term *npu_term1(npu_lowering *l, int kind, npu_term *a)
{
    return npu_term3(l, kind, a, NULL, NULL);
}

static npu_term *multiply_add(npu_lowering *l, const npu_term *product, npu_term *addend)
{
    npu_term *sum = npu_term3(l, NPU_IR_FMA, product->operands[0], product->operands[1], addend);
    sum->node = npu_earlier_origin(sum->node, product->node);
    return sum;
}

static bool has_exact_reciprocal(const npu_term *term, double *value)
{
    int exponent;
    return npu_term_is_number(term, value) && fabs(frexp(*value, &exponent)) == 0.5 &&
           exponent > -126 && exponent < 126;
}

npu_term *npu_term2(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    double divisor;
    if ((kind == NPU_IR_FMUL && npu_term_is(b, 1)) || (kind == NPU_IR_FSUB && npu_term_is(b, 0)) ||
        (kind == NPU_IR_FADD && npu_term_is(b, 0)))
        return a;
    if (kind == NPU_IR_FMUL && npu_term_is(a, 1))
        return b;
    if (kind == NPU_IR_FDIV && has_exact_reciprocal(b, &divisor))
        return npu_term2(l, NPU_IR_FMUL, a, npu_term_float(l, 1 / divisor));
    if (kind == NPU_IR_FADD && a->kind == NPU_IR_FMUL)
        return multiply_add(l, a, b);
    if (kind == NPU_IR_FADD && b->kind == NPU_IR_FMUL)
        return multiply_add(l, b, a);
    return npu_term3(l, kind, a, b, NULL);
}

npu_term *npu_term_trap(npu_lowering *l, npu_term *value, npu_term *test, npu_term *limit,
                        npu_trap trap)
{
    return npu_term_add_trap(l, npu_term3(l, NPU_IR_TRAP, value, test, limit), trap);
}

npu_term *npu_term_divide(npu_lowering *l, int kind, npu_term *a, npu_term *b)
{
    bool is_signed = kind == NPU_IR_DIV || kind == NPU_IR_REM;
    if (npu_is_pair(a) || npu_is_pair(b))
        return npu_term2(l, kind, npu_pair_dividend(l, a, b, is_signed), b);
    npu_term *result = npu_term2(l, kind, a, b);
    if (b->kind == NPU_IR_CONST && b->bits)
        return result;
    return npu_term_add_trap(
        l, result,
        (npu_trap){"it divides ", is_signed ? NPU_SHOW_SIGNED : NPU_SHOW_UNSIGNED, " by 0"});
}

npu_term *npu_term_wrap(npu_lowering *l, npu_term *term, npu_dtype type)
{
    if (npu_dtype_is_float(type) || npu_dtype_bytes(type) > 2 || type == NPU_BOOL)
        return term;
    int32_t sign = (int32_t)-npu_dtype_min(type);
    term = npu_term2(l, NPU_IR_AND, term, npu_term_int(l, (1 << 8 * npu_dtype_bytes(type)) - 1));
    if (!sign)
        return term;
    term = npu_term2(l, NPU_IR_XOR, term, npu_term_int(l, sign));
    return npu_term2(l, NPU_IR_SUB, term, npu_term_int(l, sign));
}
