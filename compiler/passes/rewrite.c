/* Puts the parts of each operator that is made of others in its place. */
#include "compiler/graph/order.h"
#include "compiler/lower/operator.h"
#include "compiler/passes/list.h"

typedef bool node_test(const npu_node *node);

static bool gives_output(const npu_node *part, const npu_node *whole)
{
    for (size_t i = 0; i < whole->outputs.count; i++)
        if (whole->outputs.items[i] == part->outputs.items[0])
            return true;
    return false;
}

/* A fusion boundary is at the end of the whole, and not between its parts. */
static const npu_choices *choices_for(const npu_node *part, const npu_node *whole)
{
    if (!whole->choices || gives_output(part, whole))
        return whole->choices;
    npu_choices *choices = npu_copy(whole->scope, whole->choices, 1, sizeof *choices);
    choices->by[NPU_SETS_BOUNDARY] = NULL;
    return choices;
}

static void append(npu_nodes *nodes, npu_node *node, node_test *is_replaced)
{
    if (!node->parts.count || !is_replaced(node)) {
        NPU_PUSH(node->scope, nodes, node);
        return;
    }
    for (size_t i = 0; i < node->parts.count; i++) {
        node->parts.items[i]->choices = choices_for(node->parts.items[i], node);
        append(nodes, node->parts.items[i], is_replaced);
    }
}

/* Ordering also leaves the tensors inside the nodes that stay whole without a producer. */
static void replace(npu_graph *graph, node_test *is_replaced)
{
    npu_nodes nodes = {0};
    bool has_parts = false;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        append(&nodes, graph->nodes.items[n], is_replaced);
        has_parts |= graph->nodes.items[n]->parts.count > 0;
    }
    if (!has_parts)
        return;
    graph->nodes = nodes;
    npu_graph_order(graph);
}

static bool has_products_to_convert(const npu_node *node)
{
    return node->macs && !node->is_sized && !(node->traits & (NPU_KEEPS_TYPES | NPU_STAYS_WHOLE));
}

void npu_rewrite_products(npu_compilation *c)
{
    replace(c->graph, has_products_to_convert);
}

static bool is_any(const npu_node *node)
{
    (void)node;
    return true;
}

void npu_rewrite(npu_compilation *c)
{
    replace(c->graph, is_any);
}
