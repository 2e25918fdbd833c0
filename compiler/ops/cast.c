/* The operators that convert between types. */
#include "base/low_bit.h"
#include "compiler/lower/small_float.h"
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

/* An integer keeps its low bits. ONNX leaves a float outside the range open, and its tests expect
 * 0.
 */
static npu_value *to_few_bits(npu_lowering *l, npu_value *x, npu_dtype type)
{
    npu_term *spare = WHOLE(32 - npu_dtype_bits(type)), *whole = npu_ops_cast(l, x, NPU_I32)->term;
    npu_term *high = OP2(SHL, whole, spare);
    npu_term *code = npu_dtype_min(type) ? OP2(SHR, high, spare) : OP2(SHRU, high, spare);
    if (npu_dtype_is_float(x->type))
        code = CHOOSE(EQUAL(code, whole), code, WHOLE(0));
    return npu_value_of(l, npu_dtype_holder(type), &x->shape, code);
}

/* A product takes a weight's codes, and so never meets the values that a cast would round. */
static bool only_retypes(npu_lowering *l, const npu_value *x)
{
    const npu_edge *result = npu_result(l);
    bool only = x->term->kind == NPU_TERM_DEQUANTIZE && npu_dtype_is_float(result->type) &&
                npu_dtype_bytes(result->type) == 2 && !result->is_output &&
                result->consumers.count && npu_value_is_constant(l, x);
    for (npu_node **user = result->consumers.items; user < NPU_END(result->consumers); user++)
        only &= (*user)->traits & NPU_PRODUCT && (*user)->inputs.items[1] == result;
    return only;
}

static npu_value *lower_cast(npu_lowering *l)
{
    npu_dtype from = npu_input_type(l->node, 0), to = npu_result(l)->type;
    if (from == to)
        return l->inputs[0];
    npu_value *x = npu_ops_decoded(l, 0);
    if (!npu_dtype_is_low_bit(to))
        return only_retypes(l, x) ? npu_ops_retype(l, x, to) : npu_ops_cast(l, x, to);
    if (!npu_dtype_is_float(to))
        return to_few_bits(l, x, to);
    npu_encoding how = {
        to, npu_attr_int(l->node, "saturate", 1) != 0,
        (npu_exponent_rounding)npu_attr_choice(l->node, "round_mode", "up down nearest")};
    return npu_value_encode(l, npu_ops_cast(l, x, NPU_F32), how);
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

// clang-format off
const npu_operator npu_cast_operators[] = {
    {"Cast", infer_cast, lower_cast, {1, 1, NPU_ANY_TYPE | NPU_LOW_BIT_TYPES, 1}, "round_mode saturate to",
     .traits = NPU_CONVERTS | NPU_KEEPS_TYPES | NPU_KEEPS_MASKS},
    {"CastLike", infer_cast_like, lower_cast, {2, 2, NPU_ANY_TYPE | NPU_LOW_BIT_TYPES, 1}, "round_mode saturate", NPU_CONVERTS,
     .described = 1 << 1},
    {"BitCast", infer_cast, lower_bit_cast, {1, 1, NPU_ANY_TYPE, 1}, "to", .traits = NPU_CONVERTS},
    {0},
};
// clang-format on
