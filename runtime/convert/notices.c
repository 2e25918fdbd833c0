#include "runtime/convert/notices.h"

#include "compiler/lower/operator.h"

static bool stays_float(const npu_conversion *plan, const npu_node *node, bool has_attention)
{
    const npu_node_plan *own = &plan->nodes[node->index];
    if (!plan->is_by_token)
        return own->precision == NPU_I8 && own->kind != NPU_OPERATOR_LINEAR;
    return !own->token && !own->precision && !(node->traits & NPU_KEEPS_TYPES) &&
           npu_dtype_is_float(node->mac_type) && !(has_attention && npu_may_attend(node));
}

static void note_float_macs(npu_scope *scope, const npu_conversion *plan, npu_string_list *notices)
{
    const npu_node *largest = NULL;
    double all = 0, left = 0;
    bool has_attention = plan->is_by_token && npu_has_attention(plan->graph);
    for (size_t n = 0; n < plan->graph->nodes.count; n++) {
        const npu_node *node = plan->graph->nodes.items[n];
        all += (double)node->macs;
        if (!node->macs || !stays_float(plan, node, has_attention))
            continue;
        left += (double)node->macs;
        largest = largest && largest->macs >= node->macs ? largest : node;
    }
    if (largest)
        NPU_PUSH(scope, notices,
                 npu_format(scope, "%.3g%% of the MACs stay float: %s node '%s' has no %s form",
                            100 * left / all, largest->type, largest->label,
                            plan->request.precision.activations == NPU_I8 ? "int8" : "narrow"));
    else if (all == 0 && plan->request.precision.activations == NPU_I8)
        NPU_PUSH(scope, notices,
                 "the model has no convolution or matrix product, so int8 changes nothing");
}

static void note_nodes(npu_scope *scope, npu_string_list nodes, const char *what,
                       npu_string_list *notices)
{
    if (nodes.count == 1)
        NPU_PUSH(scope, notices, npu_format(scope, "node '%s': %s", nodes.items[0], what));
    else if (nodes.count)
        NPU_PUSH(scope, notices,
                 npu_format(scope, "%zu nodes, from '%s': %s", nodes.count, nodes.items[0], what));
}

void npu_note_conversion(npu_scope *scope, const npu_conversion *plan, npu_string_list *notices)
{
    static const char *const REASONS[NPU_WIDER_REASONS] = {
        [NPU_IS_EMBEDDING] = "8-bit weights, as an embedding and a head that is tied to it have",
        [NPU_IS_BOTTLENECK] = "8-bit weights, since much depends on the few that narrow a "
                              "normalized tensor to half or less",
        [NPU_IS_STEM] = "8-bit weights and fp16 activations, as a transformer's convolutions have "
                        "unless they are long chains on images",
        [NPU_IS_CONVOLUTION] = "8-bit weights, as a transformer's convolutions have",
        [NPU_HAS_NO_BLOCKS] = "8-bit weights with a scale a channel, since no block of 16 or more "
                              "divides the input channels",
        [NPU_HAS_SMALLER_BLOCKS] = "a smaller block of weights, which divides the input channels",
        [NPU_IS_QUANTIZED_TWICE] = "weights that were codes already and are rounded again; the "
                                   "float model would give less error",
        [NPU_HAS_INTEGER_MACS] = "the file's own weights, since it is an integer product already",
    };
    if (plan->beyond_half.count)
        NPU_PUSH(
            scope, notices,
            npu_format(scope,
                       "%zu nodes, from '%s', have numbers beyond fp16 and keep their precision",
                       plan->beyond_half.count, plan->beyond_half.items[0]));
    for (int reason = 0; reason < NPU_WIDER_REASONS; reason++)
        note_nodes(scope, plan->widened[reason], REASONS[reason], notices);
    if (plan->request.precision.activations == NPU_I8 || plan->request.precision.weight_bits)
        note_float_macs(scope, plan, notices);
}
