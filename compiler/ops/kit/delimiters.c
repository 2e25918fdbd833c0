#include "compiler/ops/kit/delimiters.h"

#include "compiler/graph/node.h"
#include "compiler/lower/body.h"
#include "compiler/ops/kit/infer.h"

void npu_need_condition(const npu_node *node, size_t input)
{
    npu_need_type(node, input, NPU_BOOL);
    const npu_edge *condition = npu_node_optional(node, input);
    if (condition && npu_edge_count(condition) != 1)
        NPU_INVALID(node, "its condition has shape %s; expected one element",
                    npu_shape_text(&condition->shape).text);
}

static void give_like(npu_node *node, size_t output, const npu_edge *like)
{
    npu_give(node, output, like->type, like->shape);
}

static void need_alike(const npu_node *node, const npu_edge *a, const npu_edge *b, const char *why)
{
    if (a->type != b->type || !npu_shape_equal(&a->shape, &b->shape))
        NPU_UNSUPPORTED(node, "'%s' is %s %s, but '%s' is %s %s; %s", a->name,
                        npu_dtype_name(a->type), npu_shape_text(&a->shape).text, b->name,
                        npu_dtype_name(b->type), npu_shape_text(&b->shape).text, why);
}

static int carried_by(const npu_node *enter)
{
    return (int)npu_attr_int(enter, "carried", 0);
}

static void infer_enter(npu_node *node)
{
    npu_give(node, 0, NPU_I32, (npu_shape){0});
    for (size_t i = 1; i < node->inputs.count; i++) {
        give_like(node, i, node->inputs.items[i]);
        if (i > (size_t)carried_by(node) && node->outputs.items[i])
            node->outputs.items[i]->captured = node->inputs.items[i];
    }
}

static npu_value *lower_enter(npu_lowering *l)
{
    for (int i = 1; i < l->input_count; i++) {
        if (i <= carried_by(l->node))
            l->outputs[i] = npu_body_variable(l, l->inputs[i]);
        else if (npu_edge_is_used(l->node->outputs.items[i]))
            l->outputs[i] = npu_body_capture(l, l->inputs[i]);
    }
    int32_t passes = (int32_t)npu_attr_int(l->node, "passes", 0);
    if (passes == 1)
        npu_branch_begin(l, l->inputs[0], !npu_attr_int(l->node, "unless", 0));
    else
        npu_loop_begin(l, l->inputs[0], passes);
    l->body->variables = l->outputs + 1;
    return l->body->pass;
}

static void infer_repeat(npu_node *node)
{
    const npu_node *enter = npu_enter_of(node);
    npu_need_condition(node, 1);
    for (size_t i = 0; i < node->outputs.count; i++) {
        const npu_edge *next = npu_node_input(node, 2 + i);
        npu_shape shape = next->shape;
        if (i < (size_t)carried_by(enter))
            need_alike(node, enter->inputs.items[1 + i], next,
                       "what a loop carries may change so only if its passes are known when "
                       "compiling");
        else
            npu_shape_insert(node->scope, &shape, 0, npu_attr_int(node, "rows", 0));
        npu_give(node, i, next->type, shape);
    }
}

static npu_value *lower_repeat(npu_lowering *l)
{
    int carried = carried_by(npu_enter_of(l->node));
    for (int i = 0; i < l->output_count; i++) {
        if (i < carried)
            l->outputs[i] = l->body->variables[i];
        else if (npu_edge_is_used(l->node->outputs.items[i]))
            l->outputs[i] = npu_loop_collect(l, l->inputs[2 + i], l->body->pass,
                                             npu_attr_int(l->node, "rows", 0));
    }
    npu_body_end(l, l->outputs, l->inputs + 2, carried, l->inputs[1]);
    return l->outputs[0];
}

static void infer_merge(npu_node *node)
{
    size_t count = node->outputs.count;
    for (size_t i = 0; i < count; i++) {
        const npu_edge *earlier = npu_node_optional(node, 1 + count + i);
        if (earlier)
            need_alike(node, earlier->producer->inputs.items[1 + i], node->inputs.items[1 + i],
                       "such branches must be chosen when compiling, so give the inputs that "
                       "choose them their values");
        give_like(node, i, node->inputs.items[1 + i]);
    }
}

static npu_value *lower_merge(npu_lowering *l)
{
    npu_value **results = l->inputs + 1;
    bool is_second = l->input_count > 1 + l->output_count;
    for (int i = 0; i < l->output_count; i++)
        l->outputs[i] = is_second ? results[l->output_count + i] : npu_body_variable(l, results[i]);
    npu_body_end(l, l->outputs, results, is_second ? l->output_count : 0, NULL);
    return l->outputs[0];
}

// clang-format off
#define DELIMITER(name, infer, lower, attributes) \
    {name, infer, lower, {0, NPU_MANY, NPU_ANY_TYPE, 0}, attributes, \
     .traits = NPU_DELIMITS | NPU_KEEPS_TYPES | NPU_KEEPS_MASKS | NPU_CONVERTS}

const npu_operator npu_enter_operator = DELIMITER("Enter", infer_enter, lower_enter, "carried passes unless");
const npu_operator npu_repeat_operator = DELIMITER("Repeat", infer_repeat, lower_repeat, "rows");
const npu_operator npu_merge_operator = DELIMITER("Merge", infer_merge, lower_merge, "");
// clang-format on
