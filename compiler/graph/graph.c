#include "compiler/graph/graph.h"

#include <string.h>

#include "base/low_bit.h"

npu_graph *npu_graph_new(npu_scope *scope, const char *name, int64_t opset)
{
    npu_graph *graph = NPU_NEW(scope, npu_graph, 1);
    graph->scope = scope;
    graph->name = name;
    if (opset)
        NPU_PUSH(scope, &graph->header.opsets, (npu_opset){"", opset});
    return graph;
}

npu_graph *npu_subgraph_new(npu_graph *outer, const char *name)
{
    npu_graph *graph = npu_graph_new(outer->scope, name, 0);
    graph->outer = outer;
    return graph;
}

static void enter(npu_graph *graph, npu_edge *edge, const char *name)
{
    edge->name = name;
    edge->graph = graph;
    edge->index = graph->edges.count;
    NPU_PUSH(graph->scope, &graph->edges, edge);
}

npu_edge *npu_graph_edge(npu_graph *graph, const char *name)
{
    if (!*name)
        return NULL;
    void **place = npu_names_place(graph->scope, &graph->by_name, name);
    if (!*place)
        enter(graph, *place = NPU_NEW(graph->scope, npu_edge, 1), name);
    return *place;
}

void npu_graph_adopt_edge(npu_graph *graph, npu_edge *edge, const char *name)
{
    const char *unique = name;
    /* Numbers from the count on are seldom taken, so a name that is asked for often stays cheap. */
    for (size_t number = 2; npu_names_find(&graph->by_name, unique);
         number = number < 9 ? number + 1 : number + graph->edges.count)
        unique = npu_format(graph->scope, "%s#%zu", name, number);
    enter(graph, edge, unique);
    *npu_names_place(graph->scope, &graph->by_name, unique) = edge;
}

npu_edge *npu_graph_new_edge(npu_graph *graph, const char *name)
{
    npu_edge *edge = NPU_NEW(graph->scope, npu_edge, 1);
    npu_graph_adopt_edge(graph, edge, name);
    return edge;
}

npu_node *npu_node_new(npu_graph *graph, const char *domain, const char *op_type, const char *name)
{
    npu_node node = {.scope = graph->scope,
                     .graph = graph,
                     .type = *domain ? npu_format(graph->scope, "%s.%s", domain, op_type) : op_type,
                     .domain = domain,
                     .op_type = op_type,
                     .overload = "",
                     .name = name};
    return npu_copy(graph->scope, &node, 1, sizeof node);
}

int64_t npu_graph_opset(const npu_graph *graph, const char *domain)
{
    for (const npu_opset *at = graph->header.opsets.items; at < NPU_END(graph->header.opsets); at++)
        if (strcmp(at->domain, domain) == 0)
            return at->version;
    return 0;
}

npu_tensor *npu_graph_inputs(npu_scope *scope, const npu_graph *graph)
{
    npu_tensor *tensors = NPU_NEW(scope, npu_tensor, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_edge *input = graph->inputs.items[i];
        if (input->flaw.status)
            npu_throw(scope, input->flaw.status, "'%s': %s", npu_graph_source(graph),
                      input->flaw.message);
        tensors[i] = (npu_tensor){input->name, npu_dtype_widened(input->declared->type),
                                  input->declared->shape, NULL};
    }
    return tensors;
}

/* The size that a name has in the first input with it. */
static int64_t size_named(const npu_graph *graph, const char *name)
{
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_edge *input = graph->inputs.items[i];
        for (int d = 0; d < input->declared->shape.rank; d++)
            if (input->declared->names[d] && strcmp(input->declared->names[d], name) == 0)
                return input->shape.dims[d];
    }
    return NPU_OPEN;
}

bool npu_edge_declared_shape(const npu_edge *edge, npu_shape *shape)
{
    if (!edge->declared || edge->declared->shape.rank == NPU_OPEN)
        return false;
    *shape = edge->declared->shape;
    for (int d = 0; d < shape->rank; d++)
        if (edge->declared->names[d])
            shape->dims[d] = size_named(edge->graph, edge->declared->names[d]);
    return true;
}

npu_refusal npu_refusal_of(npu_scope *scope, void (*body)(npu_scope *, void *), void *user)
{
    npu_status status = npu_scope_try(scope, body, user);
    if (status == NPU_ERR_HOST || status == NPU_ERR_INTERRUPTED)
        npu_check(scope, status);
    return (npu_refusal){status, status ? npu_format(scope, "%s", scope->err->message) : NULL};
}

void npu_node_throw_refusal(const npu_node *node)
{
    npu_throw(node->scope, node->refusal.status, "%s node '%s': %s", node->type, node->label,
              node->refusal.message);
}
