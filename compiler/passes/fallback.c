#include "compiler/passes/fallback.h"

#include <inttypes.h>

#include "compiler/convert/editor.h"
#include "compiler/graph/build.h"
#include "compiler/graph/node.h"
#include "compiler/graph/order.h"
#include "compiler/passes/weights.h"

/* The nodes of an older one cannot be upgraded without their shapes. */
enum { LEAST_UPGRADED_OPSET = 11 };

/* A name that neither branch has, since they see it. */
static const char *free_name(npu_graph *top, const npu_graph *const branches[2])
{
    for (;;) {
        const char *name = npu_graph_new_edge(top, "is_converted")->name;
        if (!npu_names_find(&branches[0]->by_name, name) &&
            !npu_names_find(&branches[1]->by_name, name))
            return name;
    }
}

static const char *add_condition(npu_graph *top, const npu_graph *const branches[2])
{
    const char *all = NULL;
    for (npu_edge **port = top->inputs.items; port < NPU_END(top->inputs); port++) {
        const npu_edge *input = *port;
        if (!input->decides_shape)
            continue;
        if (npu_edge_count(input) != 1)
            NPU_UNSUPPORTED(top,
                            "input '%s' may choose a branch, and is not one number; make it a "
                            "constant, or give --precision to 'run' or 'compile'",
                            input->name);
        const char *given = npu_build_tensor(top, free_name(top, branches), input->type,
                                             (npu_shape){0}, input->given->data);
        const char *same = free_name(top, branches), *both = all ? free_name(top, branches) : same;
        npu_build_node(top, "Equal", same, NPU_NAMES(input->name, given), same);
        if (all)
            npu_build_node(top, "And", both, NPU_NAMES(all, same), both);
        all = both;
    }
    return all;
}

static void set_branch(npu_node *choice, const char *name, const npu_graph *whole)
{
    npu_graph *branch = npu_copy(choice->scope, whole, 1, sizeof *whole);
    branch->inputs = (npu_edges){0};
    npu_set_graph(choice, name, branch);
}

/* A copy in the editor's opset, bodies included. */
static npu_graph *upgraded(npu_editor *editor, const npu_graph *from)
{
    npu_scope *scope = editor->scope;
    npu_graph *outer = editor->to;
    npu_graph *to = editor->to = npu_graph_new(scope, from->name, npu_graph_opset(outer, ""));
    to->inputs = from->inputs;
    to->outputs = from->outputs;
    for (npu_edge **edge = from->edges.items; edge < NPU_END(from->edges); edge++) {
        npu_names_claim(scope, &editor->tensor_names, (*edge)->name);
        if ((*edge)->is_weight && npu_edge_is_used(*edge))
            NPU_PUSH(scope, &to->edges, *edge);
    }
    for (npu_node **node = from->nodes.items; node < NPU_END(from->nodes); node++) {
        npu_node *copy = npu_editor_copy(editor, *node);
        for (size_t i = 0; i < (*node)->inputs.count; i++)
            npu_set_input(copy, i, (*node)->inputs.items[i]);
        for (size_t i = 0; i < (*node)->outputs.count; i++)
            copy->outputs.items[i] = (*node)->outputs.items[i];
        for (npu_attribute *a = copy->attributes.items; a < NPU_END(copy->attributes); a++) {
            if (a->kind != NPU_ATTRIBUTE_GRAPH)
                continue;
            npu_graph_order(a->graph);
            npu_graph_label(a->graph, a->graph->nodes);
            a->graph = upgraded(editor, a->graph);
        }
        npu_editor_add(editor, *node, copy, NPU_F32);
    }
    editor->to = outer;
    return to;
}

static const npu_graph *in_opset(npu_compilation *original, int64_t opset)
{
    const npu_graph *graph = original->graph;
    int64_t own = npu_graph_opset(graph, "");
    if (own != opset && own < LEAST_UPGRADED_OPSET)
        NPU_UNSUPPORTED(graph,
                        "the branches that these inputs do not choose cannot be kept; export the "
                        "model with opset %" PRId64 ", or give --precision to 'run' or 'compile'",
                        opset);
    for (npu_edge **edge = graph->edges.items; edge < NPU_END(graph->edges); edge++)
        if ((*edge)->is_weight && npu_edge_is_used(*edge))
            npu_load_weight(original, *edge, NULL, 0);
    if (own == opset)
        return graph;
    npu_editor editor = npu_editor_open(graph, opset, opset);
    return upgraded(&editor, graph);
}

const npu_graph *npu_with_fallback(const npu_graph *converted, npu_compilation *original)
{
    const npu_graph *const branches[2] = {converted, original->graph};
    int64_t opset = npu_graph_opset(converted, "");
    npu_graph *top = npu_graph_new(converted->scope, converted->name, opset);
    top->header = converted->header;
    top->inputs = converted->inputs;
    top->outputs = original->graph->outputs;
    const char *condition = add_condition(top, branches);
    npu_node *choice = npu_build_node(top, "If", "converted", NPU_NAMES(condition), "");
    choice->outputs = top->outputs;
    set_branch(choice, "then_branch", converted);
    set_branch(choice, "else_branch", in_opset(original, opset));
    return top;
}
