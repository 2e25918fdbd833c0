/* If, Loop and Scan. compiler/passes/bodies.c opens their bodies. */
#include "compiler/ops/kit/delimiters.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void need_body(const npu_node *node, const char *name, size_t inputs, size_t outputs)
{
    npu_attr_need(node, name);
    const npu_graph *body = NPU_ATTR(node, name, GRAPH)->graph;
    bool fits = body->inputs.count == inputs && body->outputs.count == outputs;
    for (size_t i = 0; fits && i < outputs; i++)
        fits = body->outputs.items[i] != NULL;
    if (!fits)
        NPU_INVALID(node, "its %s has %zu inputs and %zu outputs; expected %zu and %zu", name,
                    body->inputs.count, body->outputs.count, inputs, outputs);
}

static void need_inputs_from(const npu_node *node, size_t first)
{
    for (size_t i = first; i < node->inputs.count; i++)
        npu_node_input(node, i);
}

static void check_if(npu_node *node)
{
    npu_need_condition(node, 0);
    need_body(node, "then_branch", 0, node->outputs.count);
    need_body(node, "else_branch", 0, node->outputs.count);
}

static void check_loop(npu_node *node)
{
    size_t inputs = (size_t)npu_max((int64_t)node->inputs.count, 2);
    const npu_edge *trips = npu_node_optional(node, 0);
    if (trips && (trips->type != NPU_I64 || npu_edge_count(trips) != 1))
        NPU_INVALID(node, "its trip count is not one int64");
    npu_need_condition(node, 1);
    need_inputs_from(node, 2);
    need_body(node, "body", inputs, 1 + node->outputs.count);
    if (node->outputs.count < inputs - 2)
        NPU_INVALID(node, "it carries %zu values, but has %zu outputs", inputs - 2,
                    node->outputs.count);
}

static void check_scan(npu_node *node)
{
    int64_t scanned = npu_attr_int(node, "num_scan_inputs", 0), count = (int64_t)node->inputs.count;
    if (node->opset < 9)
        NPU_UNSUPPORTED(node, "it is of opset 8; export the model with a later one");
    if (scanned < 1 || scanned > count || count - scanned > (int64_t)node->outputs.count)
        NPU_INVALID(node,
                    "'num_scan_inputs' is %" PRId64 ", which does not fit its inputs and outputs",
                    scanned);
    need_inputs_from(node, 0);
    need_body(node, "body", node->inputs.count, node->outputs.count);
}

static void check_sequence_map(npu_node *node)
{
    need_inputs_from(node, 0);
    if (!npu_node_input(node, 0)->is_sequence)
        NPU_INVALID(node, "input 0 is not a sequence");
    need_body(node, "body", node->inputs.count, node->outputs.count);
}

// clang-format off
const npu_operator npu_control_operators[] = {
    {"If", check_if, NULL, {1, 1, 1 << NPU_BOOL, 1}, "else_branch then_branch", .traits = NPU_HAS_BODY},
    {"Loop", check_loop, NULL, {0, NPU_MANY, NPU_ANY_TYPE, 0}, "body", .traits = NPU_HAS_BODY},
    {"Scan", check_scan, NULL, {0, NPU_MANY, NPU_ANY_TYPE, 0},
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     .traits = NPU_HAS_BODY},
    {"SequenceMap", check_sequence_map, NULL, {0, NPU_MANY, 0, 0}, "body", .traits = NPU_HAS_BODY},
    {0},
};
// clang-format on
