/* Operators that make constants. */
#include "compiler/onnx/ops/ops.h"
#include "compiler/onnx/weights.h"

/* NULL if absent. */
static npu_value *tensor_attribute(npu_lowering *l)
{
    const Onnx__AttributeProto *attribute = NPU_ATTR(l, "value", TENSOR);
    return attribute && attribute->t ? npu_weights_load(l, attribute->t, NPU_IR_NONE) : NULL;
}

static npu_value *lower_constant(npu_lowering *l)
{
    const npu_shape scalar = {0};
    const Onnx__AttributeProto *a;
    if ((a = NPU_ATTR(l, "value_float", FLOAT)))
        return npu_value_scalar(l, NPU_F32, a->f);
    if ((a = NPU_ATTR(l, "value_int", INT)))
        return npu_value_reshape(l, npu_value_list(l, NPU_I64, 1, &a->i), &scalar);
    if ((a = NPU_ATTR(l, "value_floats", FLOATS)))
        return npu_value_list(l, NPU_F32, (int64_t)a->n_floats, a->floats);
    if ((a = NPU_ATTR(l, "value_ints", INTS)))
        return npu_value_list(l, NPU_I64, (int64_t)a->n_ints, a->ints);
    npu_value *value = tensor_attribute(l);
    if (!value)
        NPU_INVALID(l, "it has no value");
    return value;
}

static npu_value *lower_constant_of_shape(npu_lowering *l)
{
    npu_shape shape = npu_node_shape(l, 0);
    npu_value *value = tensor_attribute(l);
    value = value ? npu_value_reshape(l, value, &(npu_shape){0}) : npu_value_scalar(l, NPU_F32, 0);
    return npu_value_broadcast(l, value, &shape);
}

static int clamp_axis(int64_t axis, int rank)
{
    return (int)npu_min(npu_max(axis < 0 ? axis + rank : axis, 0), rank);
}

static npu_value *lower_shape(npu_lowering *l)
{
    const npu_shape *shape = &l->inputs[0]->shape;
    int start = clamp_axis(npu_attr_int(l, "start", 0), shape->rank);
    int end = clamp_axis(npu_attr_int(l, "end", shape->rank), shape->rank);
    return npu_value_list(l, NPU_I64, npu_max(end - start, 0), shape->dims + start);
}

// clang-format off
const npu_operator npu_source_operators[] = {
    {"Constant", lower_constant, {0},
     .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", lower_constant_of_shape, {1, 1 << NPU_I64, 1}, .attributes = "value"},
    {"Shape", lower_shape, {1, NPU_ANY_TYPE, 1}, .attributes = "end start"},
    {0},
};
// clang-format on
