#include "compiler/graph/verify.h"

static bool is_own(const npu_graph *graph, const npu_edge *edge)
{
    return edge->index < graph->edges.count && graph->edges.items[edge->index] == edge;
}

static bool is_listed(const npu_graph *graph, const npu_node *node)
{
    return node->index < graph->nodes.count && graph->nodes.items[node->index] == node;
}

/* `place` is that of the node that reads it. */
static const char *check_read(const npu_graph *graph, const npu_edge *edge, size_t place,
                              npu_graph_state state)
{
    const npu_node *producer = edge->producer;
    if (!is_own(graph, edge))
        return "belongs to another graph";
    if (state >= NPU_ORDERED && producer &&
        (!is_listed(graph, producer) || producer->index >= place))
        return "is read before it is computed";
    if (state >= NPU_ORDERED && !npu_edge_is_used(edge))
        return "does not list its consumers";
    if (state >= NPU_TYPED && !(edge->type && npu_edge_is_defined(edge)))
        return "has no type or no definition";
    if (edge->elements && (npu_ir_constant_type(edge->elements) != edge->type ||
                           npu_ir_constant_count(edge->elements) != npu_edge_count(edge)))
        return "has elements of another type or number";
    return NULL;
}

static const char *check_reads(const npu_graph *graph, npu_edges edges, size_t place,
                               npu_graph_state state)
{
    for (size_t i = 0; i < edges.count; i++) {
        const char *fault = edges.items[i] ? check_read(graph, edges.items[i], place, state) : NULL;
        if (fault)
            return npu_format(graph->scope, "tensor '%s' %s", edges.items[i]->name, fault);
    }
    return NULL;
}

static const char *check_node(const npu_graph *graph, size_t place, npu_graph_state state)
{
    const npu_node *node = graph->nodes.items[place];
    if (state >= NPU_ORDERED && (node->index != place || !node->label))
        return "is out of place, or has no label";
    if (state >= NPU_TYPED && (!node->row || !node->is_inferred || node->refusal.status))
        return "has not been inferred";
    for (size_t i = 0; i < node->outputs.count; i++) {
        const npu_edge *output = node->outputs.items[i];
        if (output &&
            (!is_own(graph, output) || (state >= NPU_ORDERED && output->producer != node)))
            return "is not the producer of its output";
    }
    return NULL;
}

const char *npu_graph_verify(const npu_graph *graph, npu_graph_state state)
{
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        const char *fault = check_node(graph, n, state);
        if (fault)
            return npu_format(graph->scope, "%s node '%s' %s", node->type, node->name, fault);
        fault = check_reads(graph, node->inputs, n, state);
        if (fault)
            return fault;
    }
    return check_reads(graph, graph->outputs, graph->nodes.count, state);
}
