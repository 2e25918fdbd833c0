/* Conversions between types. */
#include "compiler/onnx/ops/formula.h"

static bool holds(npu_dtype to, npu_dtype from)
{
    return npu_dtype_min(to) <= npu_dtype_min(from) && npu_dtype_max(to) >= npu_dtype_max(from);
}

static npu_term *to_float(npu_lowering *l, npu_term *x, npu_dtype from)
{
    if (npu_dtype_is_float(from))
        return x;
    if (x->view && l->storages.items[x->view->storage]->buffer.type == from)
        return npu_term_load(l, x->view, true);
    return npu_ops_is_unsigned(from) ? OP1(FROM_UINT, x) : OP1(FROM_INT, x);
}

static npu_term *to_integer(npu_lowering *l, npu_term *x, npu_dtype from, npu_dtype to)
{
    if (to == NPU_BOOL)
        return npu_dtype_is_float(from) ? NOT(EQUAL(x, REAL(0))) : OP2(LTU, WHOLE(0), x);
    if (npu_dtype_is_float(from))
        return npu_term_wrap(l, npu_ops_is_unsigned(to) ? OP1(TO_UINT, x) : OP1(TO_INT, x), to);
    return holds(to, from) ? x : npu_term_wrap(l, x, to);
}

npu_value *npu_ops_cast(npu_lowering *l, npu_value *x, npu_dtype type)
{
    if (x->type == type)
        return x;
    /* A constant goes through memory, where 64 bits are exact and each type is rounded. */
    bool is_constant = npu_value_is_constant(l, x);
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

static npu_dtype target_type(npu_lowering *l)
{
    if (!NPU_ATTR(l, "to", INT))
        NPU_INVALID(l, "it needs the attribute 'to'");
    return npu_onnx_type(l->scope, npu_attr_int(l, "to", 0), "to");
}

static npu_value *lower_cast(npu_lowering *l)
{
    return npu_ops_cast(l, l->inputs[0], target_type(l));
}

static npu_value *lower_cast_like(npu_lowering *l)
{
    return npu_ops_cast(l, l->inputs[0], npu_node_input(l, 1)->type);
}

static npu_value *lower_bit_cast(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_dtype from = x->type, to = target_type(l);
    int bytes = npu_dtype_bytes(to);
    if (from == to)
        return x;
    if (bytes != npu_dtype_bytes(from))
        NPU_INVALID(l, "%s and %s differ in width", npu_dtype_name(from), npu_dtype_name(to));
    bool has_float = npu_dtype_is_float(from) || npu_dtype_is_float(to);
    if (bytes == 8 || (bytes == 2 && has_float))
        NPU_UNSUPPORTED(l, "it reads %s as %s; only 32-bit types and narrower integers work",
                        npu_dtype_name(from), npu_dtype_name(to));
    if (!has_float)
        return npu_ops_cast(l, x, to);
    npu_term *term = npu_value_term(l, x, &x->shape);
    return npu_value_of(l, to, &x->shape,
                        to == NPU_F32 ? OP1(FROM_BITS, term) : OP1(TO_BITS, term));
}

/* `saturate` and `round_mode` only concern 8-bit floats, which are refused. */
// clang-format off
const npu_operator npu_cast_operators[] = {
    {"Cast", lower_cast, {1, NPU_ANY_TYPE, 1}, .attributes = "round_mode saturate to"},
    {"CastLike", lower_cast_like, {2, NPU_ANY_TYPE, 1}, .attributes = "round_mode saturate"},
    {"BitCast", lower_bit_cast, {1, NPU_ANY_TYPE, 1}, .attributes = "to"},
    {0},
};
// clang-format on
