/* ONNX Runtime's layer normalizations, which take in the sums and embeddings before them. */
#include "compiler/ops/kit/parts.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

#define FUSED_EPSILON 1e-12F

static npu_edge *normalize(npu_node *node, const char *type, npu_edge *x, npu_edge *scale,
                           npu_edge *bias)
{
    npu_node *part = NPU_PART(node, type, NULL, x, scale, bias);
    npu_set_float(part, "epsilon", npu_attr_float(node, "epsilon", FUSED_EPSILON));
    return npu_part_result(part);
}

static void infer_simplified(npu_node *node)
{
    npu_part_gives(node, 0, npu_part_result(npu_part_inner(node, node->inputs.items, 2)));
}

/* The bias of the sum is the last input. It goes first, where the product before can take it. */
static void infer_skip(npu_node *node)
{
    enum { INPUT, SKIP, GAIN, SHIFT, SUM_OUTPUT = 3 };
    size_t last = (size_t)node->row->inputs.most - 1;
    npu_shape_need_broadcast(node->scope, npu_input_shape(node, SKIP),
                             npu_input_shape(node, INPUT));
    npu_need_parameter(node, last, npu_input_shape(node, INPUT), NPU_IR_NONE);
    npu_edge *sum = npu_part_add(node, npu_node_input(node, INPUT), npu_node_optional(node, last));
    sum = npu_part_add(node, sum, npu_node_input(node, SKIP));
    npu_part_gives(node, 0,
                   normalize(node, node->row->with.inner, sum, npu_node_input(node, GAIN),
                             last > SHIFT ? npu_node_optional(node, SHIFT) : NULL));
    npu_part_gives(node, SUM_OUTPUT, sum);
}

/* The quantized form has a scale and a zero point for each input from WORDS to BETA. */
enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
enum { SCALES = MASK + 1 - WORDS, ZEROS = SCALES + BETA + 1 - WORDS };

static bool is_quantized(const npu_node *node)
{
    return node->traits & NPU_KEEPS_TYPES;
}

/* `x` is that input, or rows of it. */
static npu_edge *as_floats(npu_node *node, size_t input, npu_edge *x)
{
    return is_quantized(node)
               ? NPU_OP(node, "DequantizeLinear", x, npu_node_input(node, SCALES + input),
                        npu_node_input(node, ZEROS + input))
               : x;
}

static npu_edge *look_up(npu_node *node, size_t table, npu_edge *ids)
{
    npu_node_need_rank(node, table, "an embedding", 2, 2);
    return as_floats(node, table, NPU_OP(node, "Gather", npu_node_input(node, table), ids));
}

static npu_edge *embed_positions(npu_node *node)
{
    if (!is_quantized(node) && npu_node_optional(node, POSITION_IDS))
        return look_up(node, POSITIONS, npu_node_input(node, POSITION_IDS));
    int64_t tokens = npu_input_shape(node, WORD_IDS)->dims[1];
    int64_t places = npu_node_need_rank(node, POSITIONS, "an embedding", 2, 2)->dims[0];
    if (tokens > places)
        NPU_INVALID(node, "it has %lld tokens, but embeddings for only %lld positions",
                    (long long)tokens, (long long)places);
    return as_floats(node, POSITIONS,
                     npu_part_slice(node, npu_node_input(node, POSITIONS), 0, 0, tokens));
}

/* How many elements of each row are 1. */
static npu_edge *count_tokens(npu_node *node)
{
    npu_node_need_shape(node, MASK, "its mask", *npu_input_shape(node, WORD_IDS));
    npu_edge *is_token = NPU_OP(node, "Equal", npu_node_input_like(node, MASK, NPU_I32),
                                npu_part_number(node, NPU_I32, 1));
    is_token = npu_part_cast(node, is_token, NPU_I32);
    npu_node *sum = NPU_PART(node, "ReduceSum", NULL, is_token, NPU_LIST(node, 1));
    npu_set_int(sum, "keepdims", 0);
    return npu_part_result(sum);
}

static void infer_embed(npu_node *node)
{
    npu_edge *segment_ids = npu_node_optional(node, SEGMENT_IDS);
    const npu_shape *ids = npu_node_need_rank(node, WORD_IDS, "input 'input_ids'", 2, 2);
    npu_edge *sum = look_up(node, WORDS, npu_node_input(node, WORD_IDS));
    sum = npu_part_add(node, sum, embed_positions(node));
    if (segment_ids || npu_node_optional(node, SEGMENTS)) {
        npu_node_need_shape(node, SEGMENT_IDS, "input 'segment_ids'", *ids);
        sum = npu_part_add(node, sum, look_up(node, SEGMENTS, segment_ids));
    }
    npu_edge *gamma = as_floats(node, GAMMA, npu_node_input(node, GAMMA));
    npu_edge *beta = as_floats(node, BETA, npu_node_input(node, BETA));
    npu_part_gives(node, 0, normalize(node, "LayerNormalization", sum, gamma, beta));
    npu_part_gives(node, 2, sum);
    if (npu_node_optional(node, MASK))
        npu_part_gives(node, 1, count_tokens(node));
}

// clang-format off
const npu_operator npu_fused_norm_operators[] = {
    {"SimplifiedLayerNormalization", infer_simplified, NULL, {2, 2, NPU_FLOATS, 1}, "axis epsilon stash_type",
     .with.inner = "RMSNormalization"},
    {"com.microsoft.SkipLayerNormalization", infer_skip, NULL, {3, 5, NPU_FLOATS, 5}, "epsilon",
     .with.inner = "LayerNormalization"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", infer_skip, NULL, {3, 4, NPU_FLOATS, 4}, "epsilon",
     .with.inner = "RMSNormalization"},
    {"com.microsoft.EmbedLayerNormalization", infer_embed, NULL, {1, 9, 1 << NPU_I32, 2},
     .attributes = "epsilon mask_index_type"},
    {"com.microsoft.QEmbedLayerNormalization", infer_embed, NULL, {1, 18, 1 << NPU_I32, 2},
     "epsilon", .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
