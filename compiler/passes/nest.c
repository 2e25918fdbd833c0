#include "compiler/passes/nest.h"

#include "compiler/graph/build.h"
#include "compiler/ops/kit/delimiters.h"

static npu_node *add_node(npu_graph *to, const char *type, const char *name, npu_edge *input,
                          npu_edge *output)
{
    npu_node *node = npu_node_new(to, "", type, name);
    NPU_PUSH(to->scope, &node->inputs, input);
    if (output)
        NPU_PUSH(to->scope, &node->outputs, output);
    NPU_PUSH(to->scope, &to->nodes, node);
    return node;
}

static npu_edge *declared_as(npu_edge *edge, npu_dtype type, int rank)
{
    edge->declared = npu_copy(edge->graph->scope, &(npu_declaration){type, .shape.rank = rank}, 1,
                              sizeof(npu_declaration));
    return edge;
}

static npu_edge *new_port(const npu_node *enter, npu_dtype type, int rank)
{
    const char *name = npu_format(enter->scope, "%s::port", enter->label);
    return declared_as(npu_graph_new_edge(enter->graph, name), type, rank);
}

static npu_edge *new_scalar(const npu_node *enter, npu_dtype type, const void *value)
{
    npu_edge *edge = new_port(enter, type, 0);
    npu_build_tensor(enter->graph, edge->name, type, (npu_shape){0}, value);
    edge->is_output = true; /* so that it counts as used */
    return edge;
}

static void add_output(npu_graph *body, const npu_node *enter, npu_edge *result)
{
    npu_edge *output = new_port(enter, result->type, NPU_OPEN);
    add_node(body, "Identity", "", result, output);
    NPU_PUSH(body->scope, &body->outputs, output);
}

static npu_graph *begin_body(npu_graph *outer, const npu_node *enter)
{
    npu_graph *body = npu_subgraph_new(outer, enter->label);
    if (npu_attr_int(enter, "passes", 0) != 1) {
        NPU_PUSH(body->scope, &body->inputs, new_port(enter, NPU_I64, 0));
        NPU_PUSH(body->scope, &body->inputs, new_port(enter, NPU_BOOL, 0));
        npu_set_int(add_node(body, "Cast", "", body->inputs.items[0], enter->outputs.items[0]),
                    "to", NPU_I32);
    }
    for (size_t i = 1; i < enter->inputs.count; i++) {
        npu_edge *inner = enter->outputs.items[i];
        if (inner->captured)
            add_node(body, "Identity", "", inner->captured, inner);
        else
            NPU_PUSH(body->scope, &body->inputs, declared_as(inner, inner->type, NPU_OPEN));
    }
    return body;
}

static void end_loop(npu_graph *body, const npu_node *end)
{
    const npu_node *enter = npu_enter_of(end);
    int64_t passes = npu_attr_int(enter, "passes", 0);
    npu_edge *starts = npu_node_optional(enter, 0), *again = npu_node_optional(end, 1);
    npu_node *loop = add_node(body->outer, "Loop", enter->label,
                              passes ? new_scalar(enter, NPU_I64, &passes) : NULL, NULL);
    NPU_PUSH(body->scope, &loop->inputs,
             starts ? starts : new_scalar(enter, NPU_BOOL, &(uint8_t){1}));
    for (size_t i = 1; i + 1 < body->inputs.count; i++)
        NPU_PUSH(body->scope, &loop->inputs, enter->inputs.items[i]);
    loop->outputs = end->outputs;
    add_output(body, enter, again ? again : new_scalar(enter, NPU_BOOL, &(uint8_t){1}));
    for (size_t i = 2; i < end->inputs.count; i++)
        add_output(body, enter, end->inputs.items[i]);
    npu_set_graph(loop, "body", body);
}

static void end_branch(npu_graph *body, const npu_node *end)
{
    const npu_node *enter = npu_enter_of(end);
    bool is_second = npu_attr_int(enter, "unless", 0);
    npu_nodes *nodes = &body->outer->nodes;
    /* It goes after any conversions of what the second branch reads. */
    size_t at = nodes->count;
    while (is_second && !npu_node_is(nodes->items[--at], "If"))
        continue;
    npu_node *choice =
        is_second ? nodes->items[at]
                  : add_node(body->outer, "If", enter->label, enter->inputs.items[0], NULL);
    for (; at + 1 < nodes->count; at++)
        nodes->items[at] = nodes->items[at + 1];
    nodes->items[at] = choice;
    choice->outputs = end->outputs;
    for (size_t i = 0; i < end->outputs.count; i++)
        add_output(body, enter, end->inputs.items[1 + i]);
    npu_set_graph(choice, is_second ? "else_branch" : "then_branch", body);
}

const npu_graph *npu_nest_bodies(npu_graph *graph)
{
    npu_graph *top = npu_copy(graph->scope, graph, 1, sizeof *graph), *current = top;
    top->nodes = (npu_nodes){0};
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if ((*node)->row == &npu_enter_operator) {
            current = begin_body(current, *node);
        } else if ((*node)->traits & NPU_DELIMITS && current->outer) {
            ((*node)->row == &npu_repeat_operator ? end_loop : end_branch)(current, *node);
            current = current->outer;
        } else {
            NPU_PUSH(graph->scope, &current->nodes, *node);
        }
    }
    top->edges = graph->edges;
    return top;
}
