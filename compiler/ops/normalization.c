/* Normalizations and Softmax. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* In float32, so that nothing derived from it is rounded further. */
static npu_value *channel_parameter(npu_lowering *l, int input)
{
    npu_value *value = npu_value_align(l, l->inputs[input], 1, l->inputs[0]->shape.rank);
    return npu_value_of(l, NPU_F32, &value->shape, value->term);
}

/* Before opset 14, asking for the statistics meant that. */
static bool is_training(const npu_node *node)
{
    return npu_attr_int(node, "training_mode", 0) ||
           (node->opset < 14 && (npu_node_output(node, 1) || npu_node_output(node, 2)));
}

static void infer_batch_normalization(npu_node *node)
{
    for (size_t i = 1; i < node->inputs.count; i++)
        npu_need_parameter(node, i, npu_input_shape(node, 0), 1);
    npu_infer_same(node);
    if (!is_training(node))
        return;
    npu_shape channels =
        NPU_DIMS(npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK)->dims[1]);
    for (size_t i = 1; i <= 2; i++) {
        npu_node_need_shape(node, i + 2, "a running statistic", channels);
        npu_give(node, i, npu_input_type(node, i + 2), channels);
    }
    node->traits = 0;
}

static npu_term *running_average(npu_lowering *l, npu_term *const *x)
{
    double momentum = npu_attr_float(l->node, "momentum", 0.9F);
    return FADD(FMUL(x[0], REAL(momentum)), FMUL(x[1], REAL(1 - momentum)));
}

/* Gives the outputs their running statistics, and puts the batch's own in place of the inputs. */
static void use_own_statistics(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_moments m = npu_ops_moments(l, x, ((1U << x->shape.rank) - 1) & ~(1U << 1));
    for (int i = 1; i <= 2; i++) {
        npu_value *running = l->inputs[i + 2];
        npu_value *own = npu_value_reshape(l, i == 1 ? m.mean : m.variance, &running->shape);
        l->outputs[i] = npu_ops_apply(l, running->type, running_average, running, own, NULL);
        l->inputs[i + 2] = own;
    }
}

static npu_value *lower_batch_normalization(npu_lowering *l)
{
    if (is_training(l->node))
        use_own_statistics(l);
    npu_value *epsilon = npu_value_scalar(l, NPU_F32, npu_attr_float(l->node, "epsilon", 1e-5F));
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
static unsigned softmax_axes(const npu_node *node)
{
    int axis = npu_node_own_axis(node, node->opset < 13 ? 1 : -1);
    return node->opset < 13 ? (1U << npu_input_shape(node, 0)->rank) - (1U << axis) : 1U << axis;
}

static void infer_softmax(npu_node *node)
{
    softmax_axes(node);
    npu_infer_same(node);
}

static npu_value *lower_softmax(npu_lowering *l)
{
    unsigned axes = softmax_axes(l->node);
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

static npu_value *lower_log_softmax(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    return npu_ops_retype(l, npu_ops_log_softmax(l, x, softmax_axes(l->node)), x->type);
}

static npu_value *lower_hardmax(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    unsigned axes = softmax_axes(l->node);
    int axis = __builtin_ctz(axes);
    npu_value *rows = npu_ops_merge_axes(l, x, axis, axis + __builtin_popcount(axes));
    npu_value *best = npu_ops_extreme_position(l, rows, axis, true, false);
    npu_value *places = npu_value_positions(l, rows->shape.dims[axis], axis, rows->shape.rank);
    npu_value *y = npu_ops_cast(l, npu_ops_compare(l, NPU_IR_EQ, places, best), x->type);
    return npu_value_reshape(l, y, &x->shape);
}

// clang-format off
const npu_operator npu_normalization_operators[] = {
    {"BatchNormalization", infer_batch_normalization, lower_batch_normalization, {5, 5, NPU_FLOATS, 1},
     "epsilon is_test momentum spatial training_mode", .traits = NPU_EPILOGUE},
    {"Softmax", infer_softmax, lower_softmax, {1, 1, NPU_FLOATS, 1}, .attributes = "axis"},
    {"LogSoftmax", infer_softmax, lower_log_softmax, {1, 1, NPU_FLOATS, 1}, .attributes = "axis"},
    {"Hardmax", infer_softmax, lower_hardmax, {1, 1, NPU_FLOATS, 1}, .attributes = "axis"},
    {0},
};
// clang-format on
