#include "compiler/passes/additions.h"

#include "compiler/ops/kit/parts.h"
#include "compiler/passes/infer.h"

npu_node *npu_stand_in_named(npu_graph *graph, const char *name)
{
    npu_node *node = npu_node_new(graph, "", "", name);
    node->label = npu_names_claim(graph->scope, &graph->labels, name);
    return node;
}

npu_node *npu_stand_in_for(npu_node *node)
{
    npu_node *stand_in = npu_node_new(node->graph, "", "", node->name);
    stand_in->whole = npu_node_origin(node);
    stand_in->label = node->label;
    stand_in->module = node->module;
    return stand_in;
}

npu_node *npu_part_like(npu_node *stand_in, const npu_node *node)
{
    npu_node *part =
        npu_build_part(stand_in, node->type, node->inputs.items, node->inputs.count, NULL);
    part->attributes = node->attributes;
    part->opset = node->opset;
    part->choices = node->choices;
    return part;
}

void npu_add_parts(npu_compilation *c, npu_node *stand_in, npu_nodes *nodes)
{
    for (npu_node **part = stand_in->parts.items; part < NPU_END(stand_in->parts); part++) {
        npu_infer_added(c, *part);
        NPU_PUSH(c->scope, nodes, *part);
    }
    stand_in->parts = (npu_nodes){0};
}

void npu_add_parts_giving(npu_compilation *c, npu_node *stand_in, npu_edge *result, npu_edge *own,
                          npu_nodes *nodes)
{
    npu_node *last = result->producer;
    if (!stand_in->parts.count || last != stand_in->parts.items[stand_in->parts.count - 1])
        last = NPU_PART(stand_in, "Identity", NULL, result);
    last->outputs.items[0] = own;
    own->producer = last;
    own->is_input = false;
    npu_add_parts(c, stand_in, nodes);
}
