/* Conversions between types. */
#include "compiler/lower/float64.h"
#include "compiler/lower/narrow.h"
#include "compiler/lower/wide.h"
#include "compiler/ops/formula.h"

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

static void infer_cast(npu_node *node)
{
    npu_attr_need(node, "to");
    npu_give(node, 0, npu_attr_type(node, "to", NPU_NO_TYPE), *npu_input_shape(node, 0));
}

static void infer_cast_like(npu_node *node)
{
    npu_give(node, 0, npu_input_type(node, 1), *npu_input_shape(node, 0));
}

static npu_value *lower_cast(npu_lowering *l)
{
    return npu_ops_cast(l, l->inputs[0], npu_result(l)->type);
}

static npu_value *lower_bit_cast(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_dtype from = x->type, to = npu_result(l)->type;
    int bytes = npu_dtype_bytes(to);
    if (from == to)
        return x;
    if (bytes != npu_dtype_bytes(from))
        NPU_INVALID(l, "%s and %s differ in width", npu_dtype_name(from), npu_dtype_name(to));
    bool has_float = npu_dtype_is_float(from) || npu_dtype_is_float(to);
    if (bytes == 2 && has_float)
        NPU_UNSUPPORTED(l, "it reads %s as %s; of the 16-bit types only the integers work",
                        npu_dtype_name(from), npu_dtype_name(to));
    if (bytes == 8) {
        npu_term *bits = npu_words_widen(l, x)->term;
        return npu_value_of(
            l, to, &x->shape,
            npu_pair_of(l, npu_pair_low(bits), npu_pair_high(l, bits), NPU_ANY_PAIR));
    }
    if (!has_float)
        return npu_ops_cast(l, x, to);
    npu_term *term = npu_value_term(l, x, &x->shape);
    return npu_value_of(l, to, &x->shape,
                        to == NPU_F32 ? OP1(FROM_BITS, term) : OP1(TO_BITS, term));
}

/* `saturate` and `round_mode` only concern 8-bit floats, which are refused. */
// clang-format off
const npu_operator npu_cast_operators[] = {
    {"Cast", infer_cast, lower_cast, {1, 1, NPU_ANY_TYPE, 1}, "round_mode saturate to",
     NPU_CONVERTS | NPU_KEEPS_TYPES | NPU_KEEPS_MASKS, .counts = npu_count_through_broadcast},
    {"CastLike", infer_cast_like, lower_cast, {2, 2, NPU_ANY_TYPE, 1}, "round_mode saturate", NPU_CONVERTS,
     .described = 1 << 1},
    {"BitCast", infer_cast, lower_bit_cast, {1, 1, NPU_ANY_TYPE, 1}, "to", .traits = NPU_CONVERTS},
    {0},
};
// clang-format on
