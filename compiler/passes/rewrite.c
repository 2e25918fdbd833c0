/* Puts the parts of each operator that is made of others in its place. */
#include "compiler/graph/order.h"
#include "compiler/passes/list.h"

static void append(npu_nodes *nodes, npu_node *node)
{
    for (size_t i = 0; i < node->parts.count; i++)
        append(nodes, node->parts.items[i]);
    if (!node->parts.count)
        NPU_PUSH(node->scope, nodes, node);
}

void npu_rewrite(npu_compilation *c)
{
    npu_nodes nodes = {0};
    bool changes = false;
    for (size_t n = 0; n < c->graph->nodes.count; n++) {
        append(&nodes, c->graph->nodes.items[n]);
        changes |= c->graph->nodes.items[n]->parts.count > 0;
    }
    if (!changes)
        return;
    c->graph->nodes = nodes;
    npu_graph_order(c->graph);
}
