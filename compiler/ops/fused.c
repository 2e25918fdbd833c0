/* ONNX Runtime's fusions of products and activations, as the operators that they were made from. */
#include <string.h>

#include "compiler/ops/kit/parts.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* NULL if there is none. */
static const char *activation_of(const npu_node *node, const char *known)
{
    const char *name = npu_attr_text(node, "activation", NULL);
    if (name && npu_word_index(known, name) == NPU_IR_NONE)
        NPU_UNSUPPORTED(node, "its activation is '%.100s'; expected one of %s", name, known);
    return name;
}

static npu_edge *activate_conv(npu_node *node, npu_edge *y)
{
    static const char *const PARAMETERS[] = {"alpha", "beta"};
    const char *name =
        activation_of(node, "Relu Tanh Sigmoid HardSwish LeakyRelu HardSigmoid Clip");
    if (!name)
        return y;
    bool clips = strcmp(name, "Clip") == 0;
    size_t count = clips || strcmp(name, "HardSigmoid") == 0 ? 2 : strcmp(name, "LeakyRelu") == 0;
    const npu_attribute *given = NPU_ATTR(node, "activation_params", FLOATS);
    if (count && (!given || given->count != count))
        NPU_INVALID(node, "'activation_params' has %zu numbers; %s needs %zu",
                    given ? given->count : 0, name, count);
    npu_edge *inputs[3] = {y};
    for (size_t i = 0; clips && i < count; i++)
        inputs[1 + i] = npu_part_number(node, npu_input_type(node, 0), given->floats[i]);
    npu_node *part = npu_build_part(node, name, inputs, NPU_COUNT(inputs), NULL);
    for (size_t i = 0; !clips && i < count; i++)
        npu_set_float(part, PARAMETERS[i], given->floats[i]);
    return npu_part_result(part);
}

static npu_edge *product_of(npu_node *node)
{
    return npu_part_result(
        npu_part_inner(node, node->inputs.items, (size_t)npu_min((int64_t)node->inputs.count, 3)));
}

/* The fourth input is added before the activation. */
static void infer_fused_conv(npu_node *node)
{
    npu_edge *y = npu_part_add(node, product_of(node), npu_node_optional(node, 3));
    npu_part_gives(node, 0, activate_conv(node, y));
}

static npu_edge *activate_gemm(npu_node *node, npu_edge *y)
{
    static const char PREFIX[] = "activation_";
    const char *name = activation_of(node, "Relu Tanh Sigmoid LeakyRelu HardSigmoid Elu Celu Selu "
                                           "Softplus Softsign ThresholdedRelu");
    if (!name)
        return y;
    npu_node *part = NPU_PART(node, name, NULL, y);
    for (npu_attribute *a = node->attributes.items; a < NPU_END(node->attributes); a++) {
        if (strncmp(a->name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        const char *own = a->name + strlen(PREFIX);
        if (npu_word_index(npu_or_empty(npu_operator_named(name)->attributes), own) != NPU_IR_NONE)
            npu_set_float(part, own, npu_attr_float(node, a->name, 0));
    }
    return npu_part_result(part);
}

static void infer_fused_gemm(npu_node *node)
{
    npu_part_gives(node, 0, activate_gemm(node, product_of(node)));
}

/* 'transBatch' moves the first axis behind the batch, and 'trans' then swaps the last two. */
static npu_edge *factor_of(npu_node *node, size_t input, const char *trans, const char *trans_batch)
{
    npu_edge *x = npu_node_input(node, input);
    int rank = x->shape.rank;
    bool swaps = rank > 1 && npu_attr_int(node, trans, 0);
    bool moves = npu_attr_int(node, trans_batch, 0);
    if (moves && rank < 3)
        NPU_INVALID(node, "'%s' needs a rank of 3 or more, and input %zu has %d", trans_batch,
                    input, rank);
    if (!swaps && !moves)
        return x;
    npu_shape perm = {.rank = rank};
    for (int d = 0; d < rank - 2; d++)
        perm.dims[d] = d + moves;
    perm.dims[rank - 2 + swaps] = moves ? 0 : rank - 2;
    perm.dims[rank - 1 - swaps] = rank - 1;
    return npu_part_transpose(node, x, perm);
}

/* By 'alpha'. */
static npu_edge *scaled(npu_node *node, npu_edge *x, float fallback)
{
    float alpha = npu_attr_float(node, "alpha", fallback);
    return alpha == 1
               ? x
               : NPU_OP(node, "Mul", x, npu_part_number(node, npu_input_type(node, 0), alpha));
}

static void infer_fused_matmul(npu_node *node)
{
    npu_edge *a = factor_of(node, 0, "transA", "transBatchA");
    npu_edge *y = NPU_OP(node, "MatMul", a, factor_of(node, 1, "transB", "transBatchB"));
    npu_part_gives(node, 0, scaled(node, y, 1));
}

static void infer_gelu(npu_node *node)
{
    npu_edge *x = npu_part_add(node, npu_node_input(node, 0), npu_node_optional(node, 1));
    npu_node *gelu = NPU_PART(node, "Gelu", NULL, x);
    npu_set_text(gelu, "approximate", node->row->with.settings);
    npu_part_gives(node, 0, npu_part_result(gelu));
}

static void infer_quick_gelu(npu_node *node)
{
    npu_edge *x = npu_node_input(node, 0);
    npu_edge *gate = NPU_OP(node, "Sigmoid", scaled(node, x, 1.702F));
    npu_part_gives(node, 0, NPU_OP(node, "Mul", x, gate));
}

// clang-format off
#define GELU(name, least, most, approximate) \
    {"com.microsoft." name, infer_gelu, NULL, {least, most, NPU_FLOATS, 2}, .traits = NPU_CHAINS, \
     .with.settings = (approximate)}

const npu_operator npu_fused_operators[] = {
    {"com.microsoft.FusedConv", infer_fused_conv, NULL, {2, 4, NPU_FLOATS, 4},
     NPU_WINDOW_ATTRIBUTES " activation activation_params group", .with.inner = "Conv"},
    {"com.microsoft.FusedGemm", infer_fused_gemm, NULL, {2, 3, NPU_FLOATS, 3},
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB", .with.inner = "Gemm"},
    {"com.microsoft.FusedMatMul", infer_fused_matmul, NULL, {2, 2, NPU_FLOATS, 2},
     .attributes = "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.TransposeMatMul", infer_fused_matmul, NULL, {2, 2, NPU_FLOATS, 2},
     .attributes = "alpha transA transB"},
    GELU("Gelu", 1, 1, "none"),
    GELU("BiasGelu", 2, 2, "none"),
    GELU("FastGelu", 1, 2, "tanh"),
    {"com.microsoft.QuickGelu", infer_quick_gelu, NULL, {1, 1, NPU_FLOATS, 1}, "alpha", .traits = NPU_CHAINS},
    {0},
};
// clang-format on
