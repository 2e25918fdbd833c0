#include "compiler/ops/kit/cast.h"

#include "base/low_bit.h"
#include "compiler/lower/float64.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/narrow.h"
#include "compiler/lower/pair_real.h"
#include "compiler/lower/small_float.h"
#include "compiler/lower/wide.h"
#include "compiler/ops/kit/formula.h"

static bool holds(npu_dtype to, npu_dtype from)
{
    return npu_dtype_min(to) <= npu_dtype_min(from) && npu_dtype_max(to) >= npu_dtype_max(from);
}

static npu_term *to_float(npu_lowering *l, npu_term *x, npu_dtype from)
{
    if (npu_dtype_is_float(from))
        return npu_is_pair(x) ? npu_double_to_float(l, x) : x;
    if (npu_is_pair(x) && npu_pair_is_short(x) && from == NPU_I64)
        x = npu_pair_low(x);
    if (x->view && l->storages.items[x->view->storage]->buffer.type == npu_narrow_type(from))
        return npu_term_load(l, x->view, true);
    return npu_ops_is_unsigned(from) ? OP1(FROM_UINT, x) : OP1(FROM_INT, x);
}

static npu_term *to_bool(npu_lowering *l, npu_term *x, npu_dtype from)
{
    if (npu_term_is_float(x))
        return NOT(EQUAL(x, REAL(0)));
    return OP2(LTU, WHOLE(0), from == NPU_F64 ? OP2(AND, x, npu_pair_number(l, INT64_MAX)) : x);
}

static npu_term *to_integer(npu_lowering *l, npu_term *x, npu_dtype from, npu_dtype to)
{
    if (to == NPU_BOOL)
        return to_bool(l, x, from);
    bool is_signed = !npu_ops_is_unsigned(to);
    if (from == NPU_F64 && npu_is_pair(x)) {
        x = npu_double_to_integer(l, x, is_signed);
        if (npu_dtype_bytes(to) < 8)
            x = is_signed ? OP2(MAX, OP2(MIN, x, WHOLE(INT32_MAX)), WHOLE(INT32_MIN))
                          : OP2(MINU, x, npu_pair_number(l, UINT32_MAX));
    }
    if (npu_dtype_bytes(to) == 8)
        return npu_term_is_float(x) ? npu_pair_from_float(l, x, is_signed)
                                    : npu_pair_extend(l, x, from);
    if (npu_is_pair(x))
        return npu_term_wrap(l, npu_pair_low(x), to);
    if (npu_dtype_is_float(from))
        return npu_term_wrap(l, is_signed ? OP1(TO_INT, x) : OP1(TO_UINT, x), to);
    return holds(to, from) ? x : npu_term_wrap(l, x, to);
}

/* Whether a float32 holds each element exactly. */
static bool fits_float(const npu_value *x)
{
    if (npu_is_pair(x->term))
        return x->term->bounds.least >= (x->type == NPU_U64 ? 0 : -0x1p24) &&
               x->term->bounds.most <= 0x1p24;
    return npu_dtype_is_float(x->type) || npu_dtype_bytes(x->type) <= 2;
}

npu_value *npu_ops_cast(npu_lowering *l, npu_value *x, npu_dtype type)
{
    if (x->type == type)
        return x;
    bool is_constant = npu_value_is_constant(l, x);
    if (type == NPU_F64 && !fits_float(x)) {
        if (is_constant)
            return npu_float64_of(l, x);
        npu_wide_allow_narrowing(l);
    }
    /* A constant goes through memory, where each type is rounded. */
    npu_term *term = is_constant && x->term->kind != NPU_TERM_DEQUANTIZE
                         ? npu_value_materialize(l, x)->term
                         : x->term;
    bool is_float = npu_dtype_is_float(type);
    term = is_float ? to_float(l, term, x->type) : to_integer(l, term, x->type, type);
    npu_value *y = npu_value_of(l, type, &x->shape, term);
    /* Only a store rounds to 16 bits. */
    bool rounds = is_float && npu_dtype_bytes(type) == 2 && npu_dtype_bytes(x->type) > 1;
    return rounds || (is_constant && !is_float) ? npu_value_materialize(l, y) : y;
}

npu_value *npu_ops_decoded(npu_lowering *l, int input)
{
    npu_value *x = l->inputs[input];
    npu_dtype type = x ? l->node->inputs.items[input]->type : NPU_NO_TYPE;
    return npu_dtype_is_low_bit(type) && npu_dtype_is_float(type) ? npu_value_decode(l, x, type)
                                                                  : x;
}
