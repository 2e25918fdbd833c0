#include "compiler/graph/order.h"

#include "compiler/graph/limits.h"

enum { UNNEEDED, NEEDED, OPEN, PLACED };

typedef struct {
    npu_node *node;
    size_t next_operand;
} frame;

typedef struct {
    npu_graph *graph;
    uint8_t *state; /* by the nodes' old places */
    frame *stack;
    npu_nodes placed;
} sorter;

static void capture(npu_node *node, npu_edges edges)
{
    for (size_t i = 0; i < edges.count; i++)
        if (edges.items[i] && edges.items[i]->graph == node->graph)
            NPU_PUSH(node->scope, &node->captures, edges.items[i]);
}

/* `inner` is the node itself, or one in a subgraph of it. */
static void find_captures(npu_node *node, const npu_node *inner)
{
    for (size_t a = 0; a < inner->attributes.count; a++) {
        const npu_attribute *attribute = &inner->attributes.items[a];
        if (attribute->kind != NPU_ATTRIBUTE_GRAPH || !attribute->graph)
            continue;
        capture(node, attribute->graph->outputs);
        for (size_t n = 0; n < attribute->graph->nodes.count; n++) {
            capture(node, attribute->graph->nodes.items[n]->inputs);
            find_captures(node, attribute->graph->nodes.items[n]);
        }
    }
}

void npu_graph_link(npu_graph *graph)
{
    if (graph->nodes.count > NPU_MAX_NODES)
        NPU_UNSUPPORTED(graph, "the graph has %zu nodes; the limit is %d", graph->nodes.count,
                        NPU_MAX_NODES);
    for (size_t e = 0; e < graph->edges.count; e++) {
        npu_edge *edge = graph->edges.items[e];
        edge->producer = NULL;
        edge->consumers.count = 0;
        edge->is_output = false;
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        npu_node *node = graph->nodes.items[n];
        node->index = n;
        node->captures.count = 0;
        find_captures(node, node);
        for (size_t i = 0; i < node->outputs.count; i++) {
            npu_edge *output = node->outputs.items[i];
            if (output && npu_edge_is_defined(output))
                NPU_INVALID(graph, "tensor '%s' is defined twice; each needs a name of its own",
                            output->name);
            if (output)
                output->producer = node;
        }
    }
}

void npu_edge_need_defined(npu_scope *scope, const npu_edge *edge)
{
    if (!edge || !(npu_edge_is_defined(edge) || edge->is_sequence))
        npu_throw(scope, NPU_ERR_INVALID,
                  "tensor '%s' is used, but no input, initializer or node defines it",
                  edge ? edge->name : "");
}

/* NULL unless it is a node of this graph. */
static npu_node *producer_of(const sorter *s, const npu_edge *edge)
{
    return edge && edge->graph == s->graph ? edge->producer : NULL;
}

static size_t push_needed(sorter *s, size_t depth, const npu_edge *edge)
{
    npu_node *node = producer_of(s, edge);
    if (!node || s->state[node->index] != UNNEEDED)
        return depth;
    s->state[node->index] = NEEDED;
    s->stack[depth].node = node;
    return depth + 1;
}

static void mark_needed(sorter *s, const npu_edge *output)
{
    for (size_t depth = push_needed(s, 0, output); depth;) {
        const npu_node *node = s->stack[--depth].node;
        for (size_t i = 0; i < npu_operand_count(node); i++) {
            const npu_edge *operand = npu_operand_at(node, i);
            /* A branch that is not taken may use what does not exist. */
            if (operand && i < node->inputs.count)
                npu_edge_need_defined(node->scope, operand);
            depth = push_needed(s, depth, operand);
        }
    }
}

/* Depth first, so that a graph already in order keeps it. */
static void place(sorter *s, npu_node *root)
{
    size_t depth = 0;
    s->stack[depth++] = (frame){root, 0};
    s->state[root->index] = OPEN;
    while (depth) {
        frame *top = &s->stack[depth - 1];
        if (top->next_operand == npu_operand_count(top->node)) {
            s->placed.items[s->placed.count++] = top->node;
            s->state[top->node->index] = PLACED;
            depth--;
            continue;
        }
        const npu_edge *operand = npu_operand_at(top->node, top->next_operand++);
        npu_node *producer = producer_of(s, operand);
        if (!producer || s->state[producer->index] == PLACED)
            continue;
        if (s->state[producer->index] == OPEN)
            NPU_INVALID(root, "the graph has a cycle: tensor '%s' depends on itself",
                        operand->name);
        s->state[producer->index] = OPEN;
        s->stack[depth++] = (frame){producer, 0};
    }
}

static void list_consumers(npu_graph *graph)
{
    for (size_t n = 0; n < graph->nodes.count; n++) {
        npu_node *node = graph->nodes.items[n];
        node->index = n;
        for (size_t i = 0; i < npu_operand_count(node); i++) {
            npu_edge *operand = npu_operand_at(node, i);
            if (!operand || operand->graph != graph)
                continue;
            npu_nodes *consumers = &operand->consumers;
            if (!consumers->count || consumers->items[consumers->count - 1] != node)
                NPU_PUSH(graph->scope, consumers, node);
        }
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i] && graph->outputs.items[i]->graph == graph)
            graph->outputs.items[i]->is_output = true;
}

/* Named nodes go first, so that no made-up label takes a real one's place. */
void npu_graph_label(npu_graph *graph, npu_nodes nodes)
{
    npu_scope *scope = graph->scope;
    if (!graph->labels.count)
        npu_names_claim(scope, &graph->labels, "default");
    for (int unnamed = 0; unnamed < 2; unnamed++) {
        for (size_t n = 0; n < nodes.count; n++) {
            npu_node *node = nodes.items[n];
            if (node->label || (!*node->name && !unnamed))
                continue;
            node->number = n;
            node->label = npu_names_claim(
                scope, &graph->labels,
                *node->name ? node->name : npu_format(scope, "%s_%zu", node->op_type, n));
        }
    }
}

void npu_graph_order(npu_graph *graph)
{
    npu_scope *scope = graph->scope;
    npu_graph_link(graph);
    size_t count = graph->nodes.count;
    sorter s = {graph,
                NPU_NEW(scope, uint8_t, count),
                NPU_NEW(scope, frame, count),
                {NPU_NEW(scope, npu_node *, count), .capacity = count}};
    for (size_t i = 0; i < graph->outputs.count; i++)
        mark_needed(&s, graph->outputs.items[i]);
    for (size_t n = 0; n < count; n++) {
        npu_node *node = graph->nodes.items[n];
        if (s.state[n] == NEEDED)
            place(&s, node);
        for (size_t i = 0; s.state[n] == UNNEEDED && i < node->outputs.count; i++)
            if (node->outputs.items[i])
                node->outputs.items[i]->producer = NULL;
    }
    graph->nodes = s.placed;
    list_consumers(graph);
    if (!graph->outer)
        npu_graph_label(graph, graph->nodes);
}
