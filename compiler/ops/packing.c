/* Pack and Unpack. Both regroup digits twice: between codes and groups, and between the bits of
 * groups and those of words. The axis is the last here. */
#include "base/elements.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

typedef struct {
    int64_t radix, codes, bits; /* of a group */
} grouping;

static grouping grouping_of(const npu_node *node)
{
    int64_t bits = npu_attr_int(node, "bits", 0);
    grouping g = {.radix = npu_attr_int(node, "radix", 0),
                  .codes = npu_attr_int(node, "group_size", 0)};
    if (bits >= 1 && bits <= 8 && !g.radix && !g.codes)
        return (grouping){1 << bits, 1, bits};
    bool is_valid = !bits && g.radix >= 2 && g.radix <= 256 && g.codes >= 1;
    int64_t range = 1;
    for (int64_t i = 0; is_valid && i < g.codes; i++)
        is_valid = !__builtin_mul_overflow(range, g.radix, &range);
    if (!is_valid)
        NPU_INVALID(node, "it needs 'bits' of 1 to 8, or else a 'radix' of 2 to 256 and a "
                          "'group_size' that keeps a group below 2^63");
    g.bits = npu_log2((uint64_t)range - 1) + 1;
    return g;
}

static int64_t word_count(const npu_node *node, int64_t codes, npu_dtype word)
{
    grouping g = grouping_of(node);
    return npu_ceil_div(npu_ceil_div(codes, g.codes) * g.bits, 8 * npu_dtype_bytes(word));
}

/* The weights of `count` digits, in 32 bits if a number that has them all fits there. */
static npu_value *powers_of(npu_lowering *l, int64_t radix, int64_t count)
{
    npu_dtype type = pow((double)radix, (double)count) <= 0x1p32 ? NPU_U32 : NPU_U64;
    void *powers = npu_alloc(l->scope, (size_t)count, (size_t)npu_dtype_bytes(type));
    uint64_t power = 1;
    for (int64_t i = 0; i < count; i++, power *= (uint64_t)radix)
        npu_set_element_integer(powers, type, i, (int64_t)power);
    return npu_value_list(l, type, count, powers);
}

/* Each `count` digits as a number, with the lowest first. Zeros complete the last. */
static npu_value *join_digits(npu_lowering *l, npu_value *digits, int64_t radix, int64_t count)
{
    int last = digits->shape.rank - 1;
    npu_shape rest = digits->shape, grouped = rest;
    grouped.dims[last] = npu_ceil_div(rest.dims[last], count);
    rest.dims[last] = grouped.dims[last] * count - rest.dims[last];
    npu_shape_insert(l->scope, &grouped, last + 1, count);
    npu_value *parts[] = {digits, npu_value_broadcast(l, npu_value_scalar(l, NPU_U8, 0), &rest)};
    digits =
        npu_value_reshape(l, npu_value_concat(l, parts, 1 + (rest.dims[last] > 0), last), &grouped);
    npu_value *powers = powers_of(l, radix, count);
    npu_value *terms =
        npu_value_binary(l, NPU_IR_MUL, npu_ops_cast(l, digits, powers->type), powers);
    return npu_ops_squeeze(l, npu_value_reduce(l, terms, 2U << last, NPU_IR_ADD), 2U << last);
}

/* The reverse, which keeps the first `wanted` digits. */
static npu_value *split_digits(npu_lowering *l, npu_value *numbers, int64_t radix, int64_t count,
                               int64_t wanted)
{
    int last = numbers->shape.rank - 1;
    npu_value *powers = powers_of(l, radix, count);
    numbers = npu_ops_unsqueeze(l, npu_ops_cast(l, numbers, powers->type), last + 1);
    npu_value *digits =
        npu_value_binary(l, NPU_IR_REMU, npu_value_binary(l, NPU_IR_DIVU, numbers, powers),
                         npu_value_scalar(l, NPU_U32, (double)radix));
    digits = npu_ops_merge_axes(l, npu_ops_cast(l, digits, NPU_U8), last, last + 2);
    return npu_value_slice(l, digits, last, 0, wanted);
}

static void infer_pack(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    npu_dtype word = npu_attr_type(node, "output_type", NPU_U8);
    if (word != NPU_U8 && word != NPU_U32)
        NPU_INVALID(node, "'output_type' is %s; expected uint8 or uint32", npu_dtype_name(word));
    int axis = npu_node_own_axis(node, -1);
    shape.dims[axis] = word_count(node, shape.dims[axis], word);
    npu_give(node, 0, word, shape);
}

static npu_value *lower_pack(npu_lowering *l)
{
    grouping g = grouping_of(l->node);
    int axis = npu_node_own_axis(l->node, -1), last = l->inputs[0]->shape.rank - 1;
    npu_dtype word = npu_result(l)->type;
    npu_value *x = npu_ops_move_axis(l, l->inputs[0], axis, last);
    x = npu_value_of(l, NPU_U8, &x->shape, npu_term_at_most(l, x->term, g.radix - 1, "code"));
    npu_value *groups = join_digits(l, x, g.radix, g.codes);
    npu_value *bits = split_digits(l, groups, 2, g.bits, groups->shape.dims[last] * g.bits);
    npu_value *words = join_digits(l, bits, 2, 8 * npu_dtype_bytes(word));
    return npu_ops_move_axis(l, npu_ops_cast(l, words, word), last, axis);
}

static void infer_unpack(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    int axis = npu_node_own_axis(node, -1);
    shape.dims[axis] = npu_node_int(node, 1, "count");
    npu_give(node, 0, NPU_U8, shape);
    shape.dims[axis] = word_count(node, shape.dims[axis], npu_input_type(node, 0));
    npu_node_need_shape(node, 0, "its input", shape);
}

static npu_value *lower_unpack(npu_lowering *l)
{
    grouping g = grouping_of(l->node);
    int axis = npu_node_own_axis(l->node, -1), last = l->inputs[0]->shape.rank - 1;
    int64_t count = npu_result(l)->shape.dims[axis];
    npu_value *x = npu_ops_move_axis(l, l->inputs[0], axis, last);
    npu_value *bits =
        split_digits(l, x, 2, 8 * npu_dtype_bytes(x->type), npu_ceil_div(count, g.codes) * g.bits);
    npu_value *codes = split_digits(l, join_digits(l, bits, 2, g.bits), g.radix, g.codes, count);
    return npu_ops_move_axis(l, codes, last, axis);
}

// clang-format off
const npu_operator npu_packing_operators[] = {
    {"Pack", infer_pack, lower_pack, {1, 1, 1 << NPU_U8, 1}, .attributes = "axis bits group_size output_type radix"},
    {"Unpack", infer_unpack, lower_unpack, {2, 2, 1 << NPU_U8 | 1 << NPU_U32, 1}, .attributes = "axis bits group_size radix"},
    {0},
};
// clang-format on
