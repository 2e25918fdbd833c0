#include "compiler/custom/operator.h"

#include "base/elements.h"
#include "compiler/custom/call.h"
#include "compiler/custom/custom_ops.h"
#include "compiler/custom/sizes.h"

static npu_shape shape_of(const npu_node *node, const npu_custom_output *given)
{
    if (given->shape_like)
        return npu_size_operand(node, given->shape_like)->shape;
    npu_shape shape = {.rank = (int)given->dims.count};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = npu_size_of(node, given->dims.items[d], "shape", 1, INT32_MAX);
    return shape;
}

/* `index` counts the outputs that are not absent. */
static void describe_output(const npu_node *node, size_t index, npu_edge *output)
{
    const npu_custom_op *op = node->custom;
    const npu_ir_port *known = node->reference ? &node->reference->outputs.items[index] : NULL;
    npu_dtype type = known ? known->type : output->declared ? output->declared->type : NPU_NO_TYPE;
    npu_shape shape = known ? known->shape : (npu_shape){0};
    bool has_shape =
        known || (npu_edge_declared_shape(output, &shape) && npu_shape_count(&shape) >= 0);
    const npu_custom_output *given = index < op->outputs.count ? &op->outputs.items[index] : NULL;
    if (given && given->has_shape)
        shape = shape_of(node, given);
    if (given && (given->type || given->type_like))
        type = given->type ? given->type : npu_size_operand(node, given->type_like)->type;
    if (!type || !(has_shape || (given && given->has_shape)))
        NPU_INVALID(node,
                    "the model does not declare the %s of '%s'; give it in 'outputs', as in "
                    "[{\"shape\": \"input0\", \"type\": \"float32\"}]",
                    type ? "shape" : "type", output->name);
    if (npu_check_shape(node->scope, &shape) == 0)
        NPU_UNSUPPORTED(node, "its output '%s' has no elements", output->name);
    if (known && (known->type != type || npu_shape_count(&known->shape) != npu_shape_count(&shape)))
        NPU_INVALID(node, "'outputs' makes '%s' %s %s, but the node itself gives %s %s",
                    output->name, npu_dtype_name(type), npu_shape_text(&shape).text,
                    npu_dtype_name(known->type), npu_shape_text(&known->shape).text);
    output->type = type;
    output->shape = shape;
}

static void describe_results(npu_scope *scope, void *user)
{
    (void)scope;
    npu_node *node = user;
    size_t inputs = 0, outputs = 0;
    for (size_t i = 0; i < node->outputs.count; i++)
        if (node->outputs.items[i])
            describe_output(node, outputs++, node->outputs.items[i]);
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (input && npu_edge_is_counted(input))
            NPU_UNSUPPORTED(node, "the size of an input depends on data, so no kernel can take it");
        if (input && !inputs++)
            node->mac_type = node->custom->macs ? input->type : NPU_NO_TYPE;
    }
    if (inputs > NPU_IR_MAX_INPUTS || outputs > NPU_IR_MAX_EXTRAS)
        NPU_UNSUPPORTED(node, "it has %zu inputs and %zu outputs; a kernel takes at most %d and %d",
                        inputs, outputs, NPU_IR_MAX_INPUTS, NPU_IR_MAX_EXTRAS);
    if (node->custom->outputs.count > outputs)
        NPU_INVALID(node, "'outputs' describes %zu outputs, but the node has %zu",
                    node->custom->outputs.count, outputs);
    if (node->custom->macs)
        node->macs = (uint64_t)npu_size_of(node, node->custom->macs, "macs", 0, INT64_MAX);
}

static void infer_custom(npu_node *node)
{
    npu_check_in(node->scope, npu_scope_try(node->scope, describe_results, node),
                 node->custom->origin);
}

const npu_operator npu_custom_operator = {"", infer_custom, npu_custom_lower,
                                          .inputs = {0, NPU_MANY, NPU_ANY_TYPE, 0},
                                          .traits = NPU_KEEPS_TYPES};
