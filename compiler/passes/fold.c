/* Makes weights of the small results that follow from weights and shapes. Their elements are still
 * computed only if they are asked for. A node that would read or make a large tensor stays, and so
 * does a dequantization, since lowering makes it a view or has its consumer work on the codes. */
#include "base/math.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/node.h"
#include "compiler/graph/order.h"
#include "compiler/lower/operator.h"
#include "compiler/passes/list.h"

/* A result of this size is worth having even if its operands are smaller. */
enum { ALWAYS_FOLDED = 64 };

static bool is_foldable(const npu_node *node, const bool *is_folded)
{
    /* Its rule has given its result. */
    if (!node->row->lower)
        return true;
    if (!node->is_constant || node->macs || node->traits & NPU_DEQUANTIZES)
        return false;
    int64_t read = 0, written = 0;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!npu_reads_elements(node, i))
            continue;
        if (input->producer && !is_folded[input->producer->index])
            return false;
        read += npu_edge_count(input);
    }
    for (size_t i = 0; i < node->outputs.count; i++)
        written +=
            npu_edge_is_used(node->outputs.items[i]) ? npu_edge_count(node->outputs.items[i]) : 0;
    return read <= NPU_FEW_ELEMENTS && written <= npu_max(read, ALWAYS_FOLDED);
}

static bool is_read_later(const npu_edge *edge, const bool *is_folded)
{
    for (size_t i = 0; i < edge->consumers.count; i++)
        if (!is_folded[edge->consumers.items[i]->index])
            return true;
    return edge->is_output;
}

void npu_fold(npu_compilation *c)
{
    npu_graph *graph = c->graph;
    bool *is_folded = NPU_NEW(c->scope, bool, graph->nodes.count);
    npu_edges results = {0};
    npu_nodes kept = {0};
    for (size_t n = 0; n < graph->nodes.count; n++)
        if (!(is_folded[n] = is_foldable(graph->nodes.items[n], is_folded)))
            NPU_PUSH(c->scope, &kept, graph->nodes.items[n]);
    if (kept.count == graph->nodes.count)
        return;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        npu_edges outputs = graph->nodes.items[n]->outputs;
        for (size_t i = 0; is_folded[n] && i < outputs.count; i++) {
            if (!outputs.items[i] || !is_read_later(outputs.items[i], is_folded))
                continue;
            npu_edge_elements(outputs.items[i], "a constant");
            NPU_PUSH(c->scope, &results, outputs.items[i]);
        }
    }
    for (size_t i = 0; i < results.count; i++)
        results.items[i]->is_weight = true;
    graph->nodes = kept;
    npu_graph_order(graph);
}
