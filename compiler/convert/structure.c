#include "compiler/convert/structure.h"

#include "compiler/graph/node.h"
#include "compiler/lower/operator.h"

#define ATTENTIONS                                                                                 \
    "Attention com.microsoft.Attention com.microsoft.MultiHeadAttention "                          \
    "com.microsoft.GroupQueryAttention"
#define SOFTMAXES "Softmax com.microsoft.BiasSoftmax"
#define NORMALIZATIONS "LayerNormalization RMSNormalization SimplifiedLayerNormalization"
#define SKIP_NORMALIZATIONS                                                                        \
    "com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization"

/* A smaller table is not worth its scales. A longer way from it is no embedding's. */
enum { LEAST_TABLE_SIDE = 16, MOST_STEPS_TO_FEATURES = 6 };

static bool multiplies_activations(const npu_node *node)
{
    return node->macs && npu_node_is(node, "MatMul Einsum com.microsoft.FusedMatMul") &&
           node->inputs.count == 2 && !node->inputs.items[0]->is_fixed &&
           !node->inputs.items[1]->is_fixed;
}

bool npu_may_attend(const npu_node *node)
{
    return npu_node_is(node, ATTENTIONS " " SOFTMAXES) || multiplies_activations(node);
}

bool npu_has_attention(const npu_graph *graph)
{
    bool has_softmax = false, has_product = false;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if ((*node)->macs && npu_node_is(*node, ATTENTIONS))
            return true;
        has_softmax = has_softmax || npu_node_is(*node, SOFTMAXES);
        has_product = has_product || multiplies_activations(*node);
    }
    return has_softmax && has_product;
}

bool npu_is_convolution(const npu_node *node)
{
    return node->macs && npu_node_is(node, "Conv ConvTranspose");
}

static bool is_plain(const npu_node *node, const char *types)
{
    return node && !node->custom && npu_node_is(node, types);
}

static bool only_retypes(const npu_node *node)
{
    return is_plain(node, "Cast CastLike Identity") &&
           npu_dtype_is_float(node->inputs.items[0]->type) &&
           npu_dtype_bits(node->inputs.items[0]->type) > 8;
}

static npu_stored_weight as_stored(const npu_edge *tensor, int axis)
{
    if (!tensor->is_fixed || !npu_dtype_is_float(tensor->type) || !npu_edge_count(tensor))
        return (npu_stored_weight){0};
    for (const npu_node *node; (node = tensor->producer); tensor = node->inputs.items[0]) {
        if (is_plain(node, "Transpose") && tensor->shape.rank == 2) {
            npu_ints order = npu_attr_ints(node, "perm");
            axis = order.count ? npu_node_axis(node, order.items[axis], 2) : !axis;
        } else if (!only_retypes(node)) {
            break;
        }
    }
    return (npu_stored_weight){tensor, axis};
}

npu_stored_weight npu_matrix_of(const npu_node *node)
{
    if (!node->macs || !npu_dtype_is_float(node->mac_type) ||
        !is_plain(node, "MatMul Gemm GroupedMatMul") || node->traits & NPU_KEEPS_TYPES ||
        node->inputs.items[0]->is_fixed || npu_attr_int(node, "transA", 0))
        return (npu_stored_weight){0};
    int rank = npu_node_is(node, "GroupedMatMul") ? 3 : 2;
    const npu_edge *weight = node->inputs.items[1];
    if (weight->shape.rank != rank)
        return (npu_stored_weight){0};
    return as_stored(weight, npu_attr_int(node, "transB", 0) ? rank - 1 : rank - 2);
}

static bool joins_features(const npu_edge *tensor, int steps)
{
    for (npu_node **at = tensor->consumers.items; at < NPU_END(tensor->consumers); at++) {
        const npu_node *node = *at;
        if (npu_node_is(node, "Add " NORMALIZATIONS " " SKIP_NORMALIZATIONS) ||
            npu_matrix_of(node).tensor)
            return true;
        bool scales = npu_node_is(node, "Mul") &&
                      (node->inputs.items[0]->is_constant || node->inputs.items[1]->is_constant);
        bool passes_on = scales || node->traits & NPU_KEEPS_RANGE || only_retypes(node);
        if (passes_on && steps && node->outputs.items[0] &&
            joins_features(node->outputs.items[0], steps - 1))
            return true;
    }
    return false;
}

npu_stored_weight npu_embedding_of(const npu_node *node)
{
    if (!is_plain(node, "Gather") || node->is_constant || node->traits & NPU_KEEPS_TYPES)
        return (npu_stored_weight){0};
    const npu_edge *table = node->inputs.items[0];
    bool is_embedding = table->shape.rank == 2 && npu_node_own_axis(node, 0) == 0 &&
                        table->shape.dims[0] >= LEAST_TABLE_SIDE &&
                        table->shape.dims[1] >= LEAST_TABLE_SIDE &&
                        joins_features(node->outputs.items[0], MOST_STEPS_TO_FEATURES);
    return is_embedding ? as_stored(table, 1) : (npu_stored_weight){0};
}

bool npu_is_made_of_matrices(const npu_graph *graph)
{
    double in_matrices = 0, in_convolutions = 0;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if (npu_matrix_of(*node).tensor)
            in_matrices += (double)npu_edge_count((*node)->inputs.items[1]);
        else if (npu_is_convolution(*node))
            in_convolutions += (double)npu_edge_count((*node)->inputs.items[1]);
    }
    return in_matrices > in_convolutions && (in_convolutions == 0 || npu_has_attention(graph));
}

/* The input if it is a fixed number for each of the tensor's channels, and otherwise NULL. */
static const npu_edge *vector_at(const npu_node *node, size_t input, const npu_edge *tensor)
{
    const npu_edge *vector = npu_node_optional(node, input);
    int64_t channels = tensor->shape.dims[tensor->shape.rank - 1];
    return vector && vector->is_fixed && vector->shape.rank && npu_edge_count(vector) == channels &&
                   vector->shape.dims[vector->shape.rank - 1] == channels
               ? vector
               : NULL;
}

static const npu_edge *before_casts(const npu_edge *tensor)
{
    while (only_retypes(tensor->producer))
        tensor = tensor->producer->inputs.items[0];
    return tensor;
}

/* If an operator of that type gives the tensor from such a vector, moves on to its other operand.
 */
static const npu_edge *take_vector(const npu_edge **tensor, const char *type)
{
    const npu_node *node = (*tensor)->producer;
    for (size_t i = 0; i < 2 && is_plain(node, type); i++) {
        const npu_edge *vector = vector_at(node, i, *tensor);
        if (vector && node->inputs.items[!i]->shape.rank) {
            *tensor = before_casts(node->inputs.items[!i]);
            return vector;
        }
    }
    return NULL;
}

npu_normalized npu_normalization_before(const npu_edge *tensor)
{
    tensor = before_casts(tensor);
    /* Experts take the tokens of all samples as one list. */
    const npu_node *node = tensor->producer;
    if (is_plain(node, "Reshape Flatten") && node->inputs.items[0]->shape.rank) {
        const npu_shape *from = &node->inputs.items[0]->shape, *to = &tensor->shape;
        if (from->dims[from->rank - 1] == to->dims[to->rank - 1])
            node = (tensor = before_casts(node->inputs.items[0]))->producer;
    }
    if (is_plain(node, NORMALIZATIONS))
        return (npu_normalized){vector_at(node, 1, tensor), vector_at(node, 2, tensor)};
    if (is_plain(node, SKIP_NORMALIZATIONS) && tensor == node->outputs.items[0])
        return (npu_normalized){vector_at(node, 2, tensor),
                                npu_node_is(node, "com.microsoft.SkipLayerNormalization")
                                    ? vector_at(node, 3, tensor)
                                    : NULL};
    const npu_edge *shift = take_vector(&tensor, "Add"), *gain = take_vector(&tensor, "Mul");
    return gain && is_plain(tensor->producer, "Mul Div " NORMALIZATIONS)
               ? (npu_normalized){gain, shift}
               : (npu_normalized){0};
}
