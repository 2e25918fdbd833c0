/* The operators that convert between types. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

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
     .traits = NPU_CONVERTS | NPU_KEEPS_TYPES | NPU_KEEPS_MASKS},
    {"CastLike", infer_cast_like, lower_cast, {2, 2, NPU_ANY_TYPE, 1}, "round_mode saturate", NPU_CONVERTS,
     .described = 1 << 1},
    {"BitCast", infer_cast, lower_bit_cast, {1, 1, NPU_ANY_TYPE, 1}, "to", .traits = NPU_CONVERTS},
    {0},
};
// clang-format on
