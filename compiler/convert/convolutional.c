/* Fixed ranges cost a calibration and some accuracy, which a lone convolution or a small stem does
 * not repay. One that reads the residual stream would lose most channels to its outliers. */
#include "compiler/convert/convolutional.h"

#include "compiler/convert/structure.h"
#include "compiler/lower/operator.h"

#define LEAST_SHARE_OF_MACS 0.1

typedef struct {
    bool has_outliers; /* it comes from a matrix product, with no normalization since */
    bool follows_convolution, precedes_convolution;
} tensor_place;

static bool passes_codes(const npu_node *node)
{
    return !node->macs && !node->is_constant &&
           node->traits & (NPU_KEEPS_RANGE | NPU_MIXES | NPU_EPILOGUE | NPU_CHAINS);
}

/* A sound's loudness varies so much that one range leaves its quiet parts too few codes. */
static bool is_sequence(const npu_edge *features)
{
    int long_axes = 0;
    for (int d = 2; d < features->shape.rank; d++)
        long_axes += features->shape.dims[d] > 1;
    return long_axes == 1;
}

static void follow(tensor_place *places, const npu_node *node)
{
    bool has_outliers = false, follows = false;
    for (npu_edge **input = node->inputs.items; input < NPU_END(node->inputs); input++) {
        has_outliers |= *input && places[(*input)->index].has_outliers;
        follows |= *input && places[(*input)->index].follows_convolution;
    }
    if (npu_is_convolution(node)) {
        follows = true;
        has_outliers = false;
    } else {
        has_outliers = !node->is_constant && (has_outliers || node->macs);
        follows &= passes_codes(node) && !has_outliers;
    }
    for (npu_edge **output = node->outputs.items; output < NPU_END(node->outputs); output++) {
        if (!*output)
            continue;
        tensor_place *own = &places[(*output)->index];
        own->follows_convolution = follows;
        own->has_outliers =
            has_outliers && !((*output)->shape.rank > 0 && npu_normalization_before(*output).gain);
    }
}

/* Backwards. */
static bool is_in_part(tensor_place *places, const npu_node *node)
{
    bool follows = false, precedes = false;
    for (npu_edge **output = node->outputs.items; output < NPU_END(node->outputs); output++) {
        follows |= *output && places[(*output)->index].follows_convolution;
        precedes |= *output && places[(*output)->index].precedes_convolution;
    }
    if (npu_is_convolution(node)) {
        tensor_place *input = &places[node->inputs.items[0]->index];
        input->precedes_convolution |= input->follows_convolution;
        return !input->has_outliers && !is_sequence(node->inputs.items[0]) &&
               (input->follows_convolution || precedes);
    }
    for (npu_edge **input = node->inputs.items; input < NPU_END(node->inputs); input++)
        if (*input && follows && precedes)
            places[(*input)->index].precedes_convolution = true;
    return follows;
}

const bool *npu_find_convolutional_parts(const npu_graph *graph)
{
    tensor_place *places = NPU_NEW(graph->scope, tensor_place, graph->edges.count);
    bool *parts = NPU_NEW(graph->scope, bool, graph->nodes.count);
    for (size_t n = 0; n < graph->nodes.count; n++)
        follow(places, graph->nodes.items[n]);
    double macs = 0, macs_in_parts = 0;
    for (size_t n = graph->nodes.count; n-- > 0;) {
        parts[n] = is_in_part(places, graph->nodes.items[n]);
        macs += (double)graph->nodes.items[n]->macs;
        macs_in_parts += parts[n] ? (double)graph->nodes.items[n]->macs : 0;
    }
    return macs_in_parts > LEAST_SHARE_OF_MACS * macs
               ? parts
               : NPU_NEW(graph->scope, bool, graph->nodes.count);
}
