/* If, whose branch has been chosen and inlined before the graph is lowered. */
#include "compiler/onnx/ops/ops.h"

static npu_value *lower_if(npu_lowering *l)
{
    /* Reading it fixes the inputs that it follows from, or says why no branch was chosen. */
    npu_node_int(l, 0, "cond");
    if (l->nodes.items[l->node].proto->n_attribute)
        NPU_UNSUPPORTED(l, "its condition is not known before the graph is lowered");
    for (int i = 0; i < l->output_count; i++)
        l->outputs[i] = npu_node_input(l, 1 + i);
    return l->outputs[0];
}

// clang-format off
const npu_operator npu_control_operators[] = {
    {"If", lower_if, {NPU_MANY, 1 << NPU_BOOL, 1}, .attributes = "else_branch then_branch"},
    {0},
};
// clang-format on
