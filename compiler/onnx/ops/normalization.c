/* Normalizations and Softmax. */
#include "compiler/onnx/ops/index.h"

/* In float32, so that nothing derived from it is rounded further. */
static npu_value *channel_parameter(npu_lowering *l, int input)
{
    npu_value *value = npu_node_parameter(l, input, &l->inputs[0]->shape, 1);
    return npu_value_of(l, NPU_F32, &value->shape, value->term);
}

static bool is_training(npu_lowering *l)
{
    const Onnx__NodeProto *node = l->nodes.items[l->node].proto;
    return npu_attr_int(l, "training_mode", 0) || (node->n_output > 1 && *node->output[1]);
}

static npu_value *lower_batch_normalization(npu_lowering *l)
{
    if (is_training(l))
        NPU_UNSUPPORTED(l, "it is in training mode; export the model for inference");
    npu_value *epsilon = npu_value_scalar(l, NPU_F32, npu_attr_float(l, "epsilon", 1e-5F));
    npu_value *variance = npu_value_binary(l, NPU_IR_FADD, channel_parameter(l, 4), epsilon);
    npu_value *deviation =
        npu_value_of(l, NPU_F32, &variance->shape, npu_term1(l, NPU_IR_FSQRT, variance->term));
    npu_value *scale =
        npu_value_share(l, npu_value_binary(l, NPU_IR_FDIV, channel_parameter(l, 1), deviation));
    npu_value *offset = npu_value_binary(l, NPU_IR_FMUL, channel_parameter(l, 3), scale);
    npu_value *shift = npu_value_binary(l, NPU_IR_FSUB, channel_parameter(l, 2), offset);
    return npu_value_binary(l, NPU_IR_FADD, npu_value_binary(l, NPU_IR_FMUL, l->inputs[0], scale),
                            shift);
}

/* Before opset 13 it spans all the axes from the one named. */
static unsigned axes_from(npu_lowering *l, int rank, int64_t opset, int default_axis)
{
    int axis = npu_node_axis(l, npu_attr_int(l, "axis", default_axis), rank);
    return opset < 13 ? (1U << rank) - (1U << axis) : 1U << axis;
}

static unsigned softmax_axes(npu_lowering *l, int rank)
{
    return axes_from(l, rank, l->opset, l->opset < 13 ? 1 : -1);
}

static npu_value *softmax(npu_lowering *l, unsigned axes)
{
    npu_value *x = npu_value_share(l, l->inputs[0]);
    npu_value *most = npu_value_reduce(l, x, axes, NPU_IR_FMAX);
    npu_term *shifted = npu_value_binary(l, NPU_IR_FSUB, x, most)->term;
    npu_value *powers =
        npu_value_share(l, npu_value_of(l, NPU_F32, &x->shape, npu_term1(l, NPU_IR_FEXP, shifted)));
    npu_value *share = npu_value_binary(l, NPU_IR_FDIV, npu_value_scalar(l, NPU_F32, 1),
                                        npu_value_reduce(l, powers, axes, NPU_IR_FADD));
    npu_value *y = npu_value_binary(l, NPU_IR_FMUL, powers, share);
    return npu_value_of(l, x->type, &y->shape, y->term);
}

static npu_value *lower_softmax(npu_lowering *l)
{
    return softmax(l, softmax_axes(l, l->inputs[0]->shape.rank));
}

/* An attribute says which Softmax it is, but its default axis is the last in all of them. */
npu_value *npu_lower_qlinear_softmax(npu_lowering *l)
{
    return softmax(l, axes_from(l, l->inputs[0]->shape.rank, npu_attr_int(l, "opset", 13), -1));
}

static npu_value *lower_log_softmax(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    return npu_ops_retype(l, npu_ops_log_softmax(l, x, softmax_axes(l, x->shape.rank)), x->type);
}

static npu_value *lower_hardmax(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    unsigned axes = softmax_axes(l, x->shape.rank);
    int axis = __builtin_ctz(axes);
    npu_value *rows = npu_ops_merge_axes(l, x, axis, axis + __builtin_popcount(axes));
    npu_value *best = npu_ops_extreme_position(l, rows, axis, true, false);
    npu_value *places = npu_ops_positions(l, rows->shape.dims[axis], axis, rows->shape.rank);
    npu_value *y = npu_ops_cast(l, npu_ops_compare(l, NPU_IR_EQ, places, best), x->type);
    return npu_value_reshape(l, y, &x->shape);
}

// clang-format off
const npu_operator npu_normalization_operators[] = {
    {"BatchNormalization", lower_batch_normalization, {5, NPU_FLOATS, 1},
     .attributes = "epsilon is_test momentum spatial training_mode"},
    {"Softmax", lower_softmax, {1, NPU_FLOATS, 1}, .attributes = "axis"},
    {"LogSoftmax", lower_log_softmax, {1, NPU_FLOATS, 1}, .attributes = "axis"},
    {"Hardmax", lower_hardmax, {1, NPU_FLOATS, 1}, .attributes = "axis"},
    {0},
};
// clang-format on
