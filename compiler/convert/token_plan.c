#include "compiler/convert/token_plan.h"

#include "compiler/convert/convolutional.h"
#include "compiler/convert/weight_codes.h"
#include "compiler/graph/node.h"
#include "compiler/lower/operator.h"

/* Of a stored weight. */
typedef struct {
    int products;
    bool is_embedding;
} uses;

static bool is_narrow(const npu_node_plan *own)
{
    return own->precision == NPU_I8 || own->weight_bits;
}

static void take_over(npu_conversion *plan, const npu_node *node, uses *used)
{
    npu_node_plan *own = &plan->nodes[node->index];
    if (!is_narrow(own))
        return;
    int bits = own->weight_bits ? own->weight_bits : 8;
    if (npu_is_convolution(node)) {
        if (bits < 8 || own->precision != NPU_F16)
            NPU_PUSH(plan->graph->scope, &plan->widened[NPU_IS_STEM], node->label);
        *own = (npu_node_plan){NPU_F16, .weight_bits = 8};
        return;
    }
    npu_token_plan token = {npu_matrix_of(node), own->precision, .bits = bits};
    if (token.weight.tensor) {
        used[token.weight.tensor->index].products++;
    } else if ((token.weight = npu_embedding_of(node)).tensor) {
        token.is_lookup = true;
        used[token.weight.tensor->index].is_embedding = true;
    }
    const npu_node *codes = token.weight.tensor ? token.weight.tensor->codes : NULL;
    token.keeps_codes = codes && !token.is_lookup && !plan->request.weight_block &&
                        npu_dtype_bits(codes->inputs.items[0]->type) == bits;
    if (codes && !token.keeps_codes)
        NPU_PUSH(plan->graph->scope, &plan->widened[NPU_IS_QUANTIZED_TWICE], node->label);
    *own = (npu_node_plan){0};
    if (token.weight.tensor)
        own->token = npu_copy(plan->graph->scope, &token, 1, sizeof token);
}

static void keep_fixed_ranges(npu_conversion *plan, const npu_node *node)
{
    npu_node_plan *own = &plan->nodes[node->index];
    if (npu_is_convolution(node) && own->weight_bits == 4)
        NPU_PUSH(plan->graph->scope, &plan->widened[NPU_IS_CONVOLUTION], node->label);
    own->weight_bits = 0;
}

static void widen(npu_conversion *plan, const npu_node *node, npu_token_plan *token,
                  npu_wider_reason reason)
{
    if (token->bits < 8)
        NPU_PUSH(plan->graph->scope, &plan->widened[reason], node->label);
    token->bits = 8;
}

static void plan_product(npu_conversion *plan, const npu_node *node, npu_token_plan *token,
                         uses used, bool has_attention)
{
    const npu_edge *x = node->inputs.items[0];
    const npu_shape *result = &node->outputs.items[0]->shape;
    int64_t depth = x->shape.dims[x->shape.rank - 1], columns = result->dims[result->rank - 1];
    token->is_normalized = npu_normalization_before(x).gain != NULL;
    if (token->keeps_codes)
        return;
    /* A tied head shares the embedding's codes, so nothing can be folded into them. */
    if (used.is_embedding) {
        token->activations = NPU_F16;
        widen(plan, node, token, NPU_IS_EMBEDDING);
        return;
    }
    token->is_alone = used.products == 1;
    token->smooths = token->is_alone && (token->bits == 4 || token->activations == NPU_F16);
    /* Outliers are in the residual stream and after an MLP's activation. A rotation costs 4-bit
     * weights more than it gains. */
    token->rotates = token->activations == NPU_I8 && token->bits == 8 && has_attention &&
                     (token->is_normalized || depth >= 2 * columns) &&
                     depth % NPU_ROTATED_CHANNELS == 0 && x->shape.rank < NPU_MAX_RANK &&
                     !npu_edge_is_counted(x);
    if (token->is_normalized && 2 * columns <= depth)
        widen(plan, node, token, NPU_IS_BOTTLENECK);
}

void npu_plan_tokens(npu_conversion *plan)
{
    const npu_graph *graph = plan->graph;
    uses *used = NPU_NEW(graph->scope, uses, graph->edges.count);
    bool has_attention = npu_has_attention(graph);
    const bool *is_convolutional = npu_find_convolutional_parts(graph);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        if (is_convolutional[n] && plan->nodes[n].precision == NPU_I8)
            keep_fixed_ranges(plan, graph->nodes.items[n]);
        else
            take_over(plan, graph->nodes.items[n], used);
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        npu_token_plan *token = plan->nodes[n].token;
        if (!token)
            continue;
        if (token->is_lookup)
            widen(plan, node, token, NPU_IS_EMBEDDING);
        else
            plan_product(plan, node, token, used[token->weight.tensor->index], has_attention);
        token->is_embedding = used[token->weight.tensor->index].is_embedding;
        if (!token->keeps_codes)
            token->block = npu_conversion_block(
                plan, node, &token->bits, token->weight.tensor->shape.dims[token->weight.axis]);
    }
}

/* NULL unless the node multiplies the tensor by a matrix that no other node reads. */
static npu_token_plan *smoothable(const npu_conversion *plan, const npu_node *node,
                                  const npu_edge *tensor)
{
    npu_token_plan *token = plan->nodes[node->index].token;
    return token && token->is_alone && node->inputs.items[0] == tensor ? token : NULL;
}

bool npu_has_smoothing(const npu_conversion *plan, const npu_edge *tensor)
{
    for (npu_node **node = tensor->consumers.items; node < NPU_END(tensor->consumers); node++)
        if (smoothable(plan, *node, tensor))
            return true;
    return false;
}

void npu_conversion_set_channels(npu_conversion *plan, const npu_edge *tensor,
                                 const double *mean_squares)
{
    plan->tensors[tensor->index].mean_squares = mean_squares;
    for (npu_node **node = tensor->consumers.items; node < NPU_END(tensor->consumers); node++) {
        npu_token_plan *token = smoothable(plan, *node, tensor);
        if (token)
            token->smooths = true;
    }
}
