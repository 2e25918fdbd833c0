/* Putting a graph's nodes in an order in which they can run. */
#ifndef NPU_COMPILER_GRAPH_ORDER_H
#define NPU_COMPILER_GRAPH_ORDER_H

#include "compiler/graph/graph.h"

/* Sets each tensor's producer and each node's captures. Throws for a tensor that is defined twice.
 */
void npu_graph_link(npu_graph *graph);

/* Links the graph, drops the nodes that no output needs, puts each after its producers, lists the
 * consumers and labels the new nodes. A graph that is in order keeps it. Throws for a cycle or an
 * undefined input of a node. Call it after any change. */
void npu_graph_order(npu_graph *graph);

/* Gives those nodes that have none a label that the graph's others lack. */
void npu_graph_label(npu_graph *graph, npu_nodes nodes);

void npu_edge_need_defined(npu_scope *scope, const npu_edge *edge);

/* A node's inputs, and after them its captures. */
static inline size_t npu_operand_count(const npu_node *node)
{
    return node->inputs.count + node->captures.count;
}

static inline npu_edge *npu_operand_at(const npu_node *node, size_t index)
{
    return index < node->inputs.count ? node->inputs.items[index]
                                      : node->captures.items[index - node->inputs.count];
}

#endif
