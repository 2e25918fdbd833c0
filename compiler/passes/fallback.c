#include "compiler/passes/fallback.h"

#include <inttypes.h>

#include "compiler/graph/build.h"
#include "compiler/graph/node.h"
#include "compiler/passes/weights.h"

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
    NPU_PUSH(choice->scope, &choice->attributes,
             (npu_attribute){name, NPU_ATTRIBUTE_GRAPH, 1, .graph = branch});
}

const npu_graph *npu_with_fallback(const npu_graph *converted, npu_compilation *original)
{
    const npu_graph *const branches[2] = {converted, original->graph};
    int64_t opset = npu_graph_opset(converted, "");
    if (opset != npu_graph_opset(original->graph, ""))
        NPU_UNSUPPORTED(converted,
                        "the branches that these inputs do not choose cannot be kept; export the "
                        "model with opset %" PRId64 ", or give --precision to 'run' or 'compile'",
                        opset);
    npu_edges weights = original->graph->edges;
    for (size_t i = 0; i < weights.count; i++)
        if (weights.items[i]->is_weight && npu_edge_is_used(weights.items[i]))
            npu_load_weight(original, weights.items[i], NULL, 0);

    npu_graph *top = npu_graph_new(converted->scope, converted->name, opset);
    top->header = converted->header;
    top->inputs = converted->inputs;
    top->outputs = original->graph->outputs;
    const char *condition = add_condition(top, branches);
    npu_node *choice = npu_build_node(top, "If", "converted", NPU_NAMES(condition), "");
    choice->outputs = top->outputs;
    set_branch(choice, "then_branch", converted);
    set_branch(choice, "else_branch", original->graph);
    return top;
}
