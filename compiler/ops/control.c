/* If, whose condition must be known when compiling. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void infer_if(npu_node *node)
{
    const char *name = npu_node_int(node, 0, "cond") ? "then_branch" : "else_branch";
    npu_attr_need(node, name);
    npu_graph *branch = NPU_ATTR(node, name, GRAPH)->graph;
    bool fits = !branch->inputs.count && branch->outputs.count == node->outputs.count;
    for (size_t i = 0; fits && i < branch->outputs.count; i++)
        fits = branch->outputs.items[i] != NULL;
    if (!fits)
        NPU_INVALID(node, "its %s has %zu inputs and %zu outputs; expected 0 and %zu", name,
                    branch->inputs.count, branch->outputs.count, node->outputs.count);
    node->taken = branch;
}

// clang-format off
const npu_operator npu_control_operators[] = {
    {"If", infer_if, NULL, {1, 1, 1 << NPU_BOOL, 1}, .attributes = "else_branch then_branch"},
    {0},
};
// clang-format on
