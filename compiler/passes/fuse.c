/* Decides where chains of fused nodes end. A result with one consumer is handed to it as an
 * expression, or taken into its producer's epilogue, as far as one op of the IR can hold that. */
#include "compiler/graph/node.h"
#include "compiler/lower/operator.h"
#include "compiler/passes/list.h"

/* A consumer that needs only its type and shape does not count. */
static size_t count_readers(const npu_edge *edge)
{
    size_t readers = edge->is_output;
    for (size_t n = 0; n < edge->consumers.count; n++) {
        const npu_node *node = edge->consumers.items[n];
        bool reads = !node->row->described;
        for (size_t i = 0; !reads && i < node->inputs.count; i++)
            reads = node->inputs.items[i] == edge && npu_reads_elements(node, i);
        readers += reads;
    }
    return readers;
}

/* A quantization that alone reads the result still goes with it, and stores the codes. */
static bool is_boundary(const npu_node *node, const npu_edge *result)
{
    const npu_node *before = node->traits & NPU_QUANTIZES ? node->inputs.items[0]->producer : NULL;
    if (before && npu_ends_fusion(before))
        return true;
    return npu_ends_fusion(node) && !(result->consumers.count == 1 && !result->is_output &&
                                      result->consumers.items[0]->traits & NPU_QUANTIZES);
}

void npu_fuse(npu_compilation *c)
{
    for (size_t n = 0; n < c->graph->nodes.count; n++) {
        npu_node *node = c->graph->nodes.items[n];
        size_t used = 0;
        for (size_t i = 0; i < node->outputs.count; i++)
            used += npu_edge_is_used(node->outputs.items[i]);
        for (size_t i = 0; i < node->outputs.count; i++) {
            npu_edge *result = node->outputs.items[i];
            if (!npu_edge_is_used(result))
                continue;
            if (is_boundary(node, result))
                result->handover = NPU_STORED;
            else if (used > 1 || count_readers(result) > 1)
                result->handover = NPU_SHARED;
        }
    }
    /* An output that is listed twice is written twice. */
    bool *is_listed = NPU_NEW(c->scope, bool, c->graph->edges.count);
    for (size_t i = 0; i < c->graph->outputs.count; i++) {
        npu_edge *output = c->graph->outputs.items[i];
        if (is_listed[output->index] && output->handover == NPU_FUSED)
            output->handover = NPU_SHARED;
        is_listed[output->index] = true;
    }
}
