/* Operators on integer codes, and DynamicQuantizeLinear. */
#include "compiler/ops/kit/code_product.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void need_codes(const npu_node *node, size_t input, size_t zero)
{
    npu_dtype type = npu_input_type(node, input);
    if (!(NPU_BYTES >> type & 1))
        NPU_UNSUPPORTED(node, "it multiplies %s; expected int8 or uint8", npu_dtype_name(type));
    npu_need_type(node, zero, type);
}

static npu_value *zero_at(npu_lowering *l, int input, const npu_value *x, int axis)
{
    return l->inputs[input] ? npu_code_parameter(l, l->inputs[input], x, axis)
                            : npu_value_scalar(l, x->type, 0);
}

static void infer_conv_integer(npu_node *node)
{
    npu_infer_conv_as(node, NPU_I32);
    need_codes(node, 0, 2);
    need_codes(node, 1, 3);
    if (npu_node_optional(node, 2) && npu_edge_count(node->inputs.items[2]) != 1)
        npu_node_need_rank(node, 2, "its input's zero point", 0, 0);
}

static npu_value *lower_conv_integer(npu_lowering *l)
{
    npu_code_operands x = {.a = l->inputs[0], .b = l->inputs[1]};
    npu_contraction c = npu_ops_conv_loops(l, x.a, x.b);
    x.a_zero = zero_at(l, 2, x.a, 1);
    x.b_zero = zero_at(l, 3, x.b, 0);
    return npu_multiply_codes(l, &c, &x, (1U << x.b->shape.rank) - 2, 1U << 1);
}

/* The zero points are the input `zeros` and the next. */
static npu_code_operands matrices_at(npu_lowering *l, int zeros)
{
    npu_value *a = l->inputs[0], *b = l->inputs[1];
    return (npu_code_operands){a, b, zero_at(l, zeros, a, a->shape.rank - 2),
                               zero_at(l, zeros + 1, b, b->shape.rank - 1), NULL};
}

static void infer_matmul_integer(npu_node *node)
{
    need_codes(node, 0, 2);
    need_codes(node, 1, 3);
    npu_infer_matmul_as(node, NPU_I32);
}

static npu_value *lower_matmul_integer(npu_lowering *l)
{
    return npu_multiply_code_matrices(l, matrices_at(l, 2));
}

static void infer_dynamic_quantize(npu_node *node)
{
    npu_give(node, 0, NPU_U8, *npu_input_shape(node, 0));
    npu_give(node, 1, NPU_F32, (npu_shape){0});
    npu_give(node, 2, NPU_U8, (npu_shape){0});
}

static npu_value *lower_dynamic_quantize(npu_lowering *l)
{
    npu_value *scale, *zero, *codes = npu_quantize_dynamically(l, l->inputs[0], &scale, &zero);
    l->outputs[1] = scale;
    l->outputs[2] = zero;
    return codes;
}

static void infer_matmul_to_floats(npu_node *node, size_t scale, size_t zero, size_t bias)
{
    need_codes(node, 1, zero);
    npu_node_input_like(node, scale, NPU_F32);
    npu_infer_matmul_as(node, NPU_F32);
    npu_need_type(node, bias, NPU_F32);
    npu_need_parameter(node, bias, &node->outputs.items[0]->shape, NPU_IR_NONE);
}

static void infer_matmul_integer_to_float(npu_node *node)
{
    need_codes(node, 0, 4);
    npu_node_input_like(node, 2, NPU_F32);
    infer_matmul_to_floats(node, 3, 5, 6);
}

static void infer_dynamic_quantize_matmul(npu_node *node)
{
    infer_matmul_to_floats(node, 2, 3, 4);
    node->mac_type = NPU_U8;
}

static npu_value *lower_matmul_integer_to_float(npu_lowering *l)
{
    npu_code_operands x = matrices_at(l, 4);
    npu_value *scale = l->inputs[2];
    return npu_multiply_codes_to_floats(
        l, x, npu_code_parameter(l, scale, x.a, x.a->shape.rank - 2), l->inputs[3], l->inputs[6]);
}

static npu_value *lower_dynamic_quantize_matmul(npu_lowering *l)
{
    npu_coded_matrix b = {l->inputs[1], l->inputs[2], l->inputs[3], NULL};
    return npu_ops_dynamic_matmul(l, l->inputs[0], b, l->inputs[4]);
}

// clang-format off
const npu_operator npu_integer_operators[] = {
    {"ConvInteger", infer_conv_integer, lower_conv_integer, {2, 4, NPU_BYTES, 1}, NPU_WINDOW_ATTRIBUTES " group",
     .traits = NPU_CONVOLVES | NPU_KEEPS_TYPES},
    {"MatMulInteger", infer_matmul_integer, lower_matmul_integer, {2, 4, NPU_BYTES, 1}, .traits = NPU_KEEPS_TYPES},
    {"DynamicQuantizeLinear", infer_dynamic_quantize, lower_dynamic_quantize, {1, 1, 1 << NPU_F32, 1},
     .traits = NPU_KEEPS_TYPES},
    {"com.microsoft.MatMulIntegerToFloat", infer_matmul_integer_to_float, lower_matmul_integer_to_float,
     {4, 7, NPU_BYTES, 1}, .traits = NPU_KEEPS_TYPES},
    {"com.microsoft.DynamicQuantizeMatMul", infer_dynamic_quantize_matmul, lower_dynamic_quantize_matmul,
     {3, 5, 1 << NPU_F32, 1}, .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
