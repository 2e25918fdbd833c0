/* Convolutions and matrix products. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void infer_conv(npu_node *node)
{
    npu_infer_conv_as(node, npu_input_type(node, 0));
    npu_need_bias(node);
}

static npu_value *lower_conv(npu_lowering *l)
{
    npu_contraction c = npu_ops_conv_loops(l, l->inputs[0], l->inputs[1]);
    return npu_ops_add_bias(l, npu_contract(l, &c), l->inputs[2]);
}

static void note_integers(npu_node *node)
{
    if (npu_dtype_is_float(npu_input_type(node, 0)))
        return;
    node->traits = NPU_WIDE;
    node->mac_type = NPU_U8;
}

static void infer_matmul(npu_node *node)
{
    npu_infer_matmul_as(node, npu_input_type(node, 0));
    note_integers(node);
}

static npu_value *lower_matmul(npu_lowering *l)
{
    return npu_ops_matmul(l, l->inputs[0], l->inputs[1]);
}

static npu_shape gemm_shape(const npu_node *node, size_t input, const char *attribute)
{
    bool is_any = input == 0 && node->opset >= 29;
    const npu_shape *shape =
        npu_node_need_rank(node, input, "a matrix", is_any ? 1 : 2, is_any ? NPU_MAX_RANK : 2);
    return npu_attr_int(node, attribute, 0) && shape->rank > 1
               ? npu_shape_transposed(shape, npu_last_two_swapped(shape->rank))
               : *shape;
}

static void need_factor(const npu_node *node, const char *attribute)
{
    double factor = npu_attr_float(node, attribute, 1);
    if (!npu_dtype_is_float(npu_input_type(node, 0)) &&
        !(factor == trunc(factor) && fabs(factor) <= INT32_MAX))
        NPU_UNSUPPORTED(node, "'%s' is %g; for integers it must be a whole number of 32 bits",
                        attribute, factor);
}

static void infer_gemm(npu_node *node)
{
    npu_shape a = gemm_shape(node, 0, "transA"), b = gemm_shape(node, 1, "transB");
    npu_infer_product(node, npu_input_type(node, 0), &a, &b);
    note_integers(node);
    need_factor(node, "alpha");
    if (npu_attr_float(node, "beta", 1) == 0 || !npu_node_optional(node, 2))
        return;
    need_factor(node, "beta");
    npu_shape_need_broadcast(node->scope, npu_input_shape(node, 2), &node->outputs.items[0]->shape);
}

static npu_value *gemm_matrix(npu_lowering *l, npu_value *matrix, const char *attribute)
{
    int rank = matrix->shape.rank;
    return npu_attr_int(l->node, attribute, 0) && rank > 1
               ? npu_value_transpose(l, matrix, npu_last_two_swapped(rank))
               : matrix;
}

static npu_value *times_attribute(npu_lowering *l, npu_value *x, const char *attribute)
{
    float factor = npu_attr_float(l->node, attribute, 1);
    int kind = npu_dtype_is_float(x->type) ? NPU_IR_FMUL : NPU_IR_MUL;
    return factor == 1 ? x : npu_value_binary(l, kind, x, npu_value_scalar(l, x->type, factor));
}

static npu_value *lower_gemm(npu_lowering *l)
{
    npu_value *a = gemm_matrix(l, l->inputs[0], "transA"), *b = l->inputs[1], *c = l->inputs[2];
    npu_value *y = times_attribute(l, npu_ops_matmul(l, a, gemm_matrix(l, b, "transB")), "alpha");
    if (!c || npu_attr_float(l->node, "beta", 1) == 0)
        return y;
    c = times_attribute(l, c, "beta");
    return npu_value_binary(l, npu_operator_kind(l, y->type), y,
                            npu_value_broadcast(l, c, &y->shape));
}

enum { FACTORS = NPU_FLOATS | 1 << NPU_I32 | 1 << NPU_U32 | 1 << NPU_I64 | 1 << NPU_U64 };

// clang-format off
const npu_operator npu_linear_operators[] = {
    {"Conv", infer_conv, lower_conv, {2, 3, NPU_FLOATS, 3}, NPU_WINDOW_ATTRIBUTES " group",
     .traits = NPU_PRODUCT | NPU_CONVOLVES},
    {"Gemm", infer_gemm, lower_gemm, {2, 3, FACTORS, 3}, "alpha beta broadcast transA transB", NPU_PRODUCT,
     NPU_KINDS(FADD, ADD, ADD)},
    {"MatMul", infer_matmul, lower_matmul, {2, 2, FACTORS, 2}, .traits = NPU_PRODUCT},
    {0},
};
// clang-format on
