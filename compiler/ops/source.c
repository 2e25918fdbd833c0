/* Operators that make constants. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void infer_constant(npu_node *node)
{
    const npu_attribute *a = NULL;
    if ((a = NPU_ATTR(node, "value_float", FLOAT)))
        npu_give_elements(node, NPU_F32, (npu_shape){0}, a->items);
    else if ((a = NPU_ATTR(node, "value_int", INT)))
        npu_give_elements(node, NPU_I64, (npu_shape){0}, a->items);
    else if ((a = NPU_ATTR(node, "value_floats", FLOATS)))
        npu_give_elements(node, NPU_F32, NPU_DIMS((int64_t)a->count), a->items);
    else if ((a = NPU_ATTR(node, "value_ints", INTS)))
        npu_give_elements(node, NPU_I64, NPU_DIMS((int64_t)a->count), a->items);
    if (a)
        return;
    if (!(a = NPU_ATTR(node, "value", TENSOR)))
        NPU_INVALID(node, "it has no value");
    npu_give(node, 0, a->tensor->type, a->tensor->shape);
    node->outputs.items[0]->elements = a->tensor->elements;
}

static void infer_constant_of_shape(npu_node *node)
{
    const npu_attribute *value = NPU_ATTR(node, "value", TENSOR);
    npu_give(node, 0, value ? value->tensor->type : NPU_F32, npu_node_shape(node, 0));
}

static npu_value *lower_constant_of_shape(npu_lowering *l)
{
    const npu_attribute *given = NPU_ATTR(l->node, "value", TENSOR);
    npu_value *value =
        given ? npu_value_constant(l, NULL, &given->tensor->shape, given->tensor->elements)
              : npu_value_scalar(l, NPU_F32, 0);
    return npu_value_broadcast(l, npu_value_reshape(l, value, &(npu_shape){0}),
                               &npu_result(l)->shape);
}

static void infer_shape(npu_node *node)
{
    const npu_shape *shape = npu_input_shape(node, 0);
    int start = npu_clamp_axis(npu_attr_int(node, "start", 0), shape->rank);
    int end = npu_clamp_axis(npu_attr_int(node, "end", shape->rank), shape->rank);
    npu_give_elements(node, NPU_I64, NPU_DIMS(npu_max(end - start, 0)), shape->dims + start);
}

static void infer_size(npu_node *node)
{
    int64_t count = npu_edge_count(npu_node_input(node, 0));
    npu_give_elements(node, NPU_I64, (npu_shape){0},
                      npu_copy(node->scope, &count, 1, sizeof count));
}

// clang-format off
const npu_operator npu_source_operators[] = {
    {"Constant", infer_constant, .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", infer_constant_of_shape, lower_constant_of_shape, {1, 1, 1 << NPU_I64, 1}, .attributes = "value"},
    {"Shape", infer_shape, NULL, {1, 1, NPU_ANY_TYPE, 1}, "end start", .described = 1},
    {"Size", infer_size, NULL, {1, 1, NPU_ANY_TYPE, 1}, .described = 1},
    {0},
};
// clang-format on
