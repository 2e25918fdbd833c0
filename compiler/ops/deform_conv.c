/* DeformConv. Each tap of each window is read between the pixels, and a contraction weighs them. */
#include "compiler/ops/kit/taps.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { OFFSETS = 2, BIAS, MASK };

static npu_window window_of(const npu_node *node)
{
    return npu_ops_window(node, npu_input_shape(node, 0), npu_ops_kernel(node));
}

static void infer_deform_conv(npu_node *node)
{
    npu_infer_conv_as(node, npu_input_type(node, 0));
    npu_need_positions(node);
    const npu_shape *weights = npu_input_shape(node, 1);
    npu_shape shape = node->outputs.items[0]->shape;
    int64_t channels = npu_input_shape(node, 0)->dims[1];
    int64_t groups = npu_attr_int(node, "offset_group", 1);
    if (groups < 1 || channels % groups || !channels)
        NPU_INVALID(node,
                    "'offset_group' is %" PRId64 ", which does not divide %" PRId64 " channels",
                    groups, channels);
    npu_need_type(node, BIAS, npu_input_type(node, 0));
    if (npu_node_optional(node, BIAS))
        npu_node_need_shape(node, BIAS, "its bias", NPU_DIMS(shape.dims[1]));
    shape.dims[1] = groups * npu_shape_product(weights, 2, weights->rank);
    if (npu_node_optional(node, MASK))
        npu_node_need_shape(node, MASK, "its mask", shape);
    npu_need_parameter(node, MASK, &shape, NPU_IR_NONE);
    shape.dims[1] *= shape.rank - 2;
    npu_node_need_shape(node, OFFSETS, "input 'offset'", shape);
    npu_need_parameter(node, OFFSETS, &shape, NPU_IR_NONE);
}

/* From [sample][group, tap, item][output...] to [sample][group][output][tap][item]. */
static npu_value *by_point(npu_lowering *l, npu_value *x, int64_t groups, int64_t taps)
{
    const npu_shape *shape = &x->shape;
    x = npu_value_reshape(l, x,
                          &NPU_DIMS(shape->dims[0], groups, taps, shape->dims[1] / groups / taps,
                                    npu_shape_product(shape, 2, shape->rank)));
    return npu_ops_retype(l, npu_ops_move_axis(l, x, 4, 2), NPU_F32);
}

/* [output][tap][1]: where a plain convolution reads along one axis. */
static npu_value *plain_positions(npu_lowering *l, const npu_window *window, int axis)
{
    npu_shape outputs = npu_result(l)->shape, kernel = l->inputs[1]->shape;
    const struct npu_window_axis *along = &window->axes[axis];
    int rank = outputs.rank;
    npu_value *starts = npu_value_progression(
        l, (npu_progression){NPU_I32, along->outputs, -along->pad_before, along->stride});
    npu_value *steps =
        npu_value_progression(l, (npu_progression){NPU_I32, along->kernel, 0, along->dilation});
    outputs.dims[0] = outputs.dims[1] = kernel.dims[0] = kernel.dims[1] = 1;
    starts = npu_value_broadcast(l, npu_value_align(l, starts, axis, rank), &outputs);
    steps = npu_value_broadcast(l, npu_value_align(l, steps, axis, rank), &kernel);
    return npu_ops_cast(
        l,
        npu_value_binary(l, NPU_IR_ADD,
                         npu_value_align(l, npu_ops_merge_axes(l, starts, 0, rank), 0, 3),
                         npu_value_align(l, npu_ops_merge_axes(l, steps, 0, rank), 1, 3)),
        NPU_F32);
}

/* [sample][output][tap][channel] */
static npu_value *deformed_windows(npu_lowering *l, int64_t taps)
{
    npu_value *x = l->inputs[0];
    npu_shape shape = x->shape;
    npu_window window = window_of(l->node);
    int64_t groups = npu_attr_int(l->node, "offset_group", 1);
    npu_value *offsets = by_point(l, npu_value_share(l, l->inputs[OFFSETS]), groups, taps);
    npu_taps all = {0};
    for (int axis = 2; axis < shape.rank; axis++) {
        npu_value *positions =
            npu_value_binary(l, NPU_IR_FADD, npu_value_slice(l, offsets, 4, axis - 2, 1),
                             plain_positions(l, &window, axis));
        npu_taps next = npu_taps_linear(l, positions, shape.dims[axis]);
        all = axis == 2 ? next : npu_taps_combine(l, all, next, shape.dims[axis]);
    }
    if (l->inputs[MASK])
        all.weights = npu_value_binary(l, NPU_IR_FMUL, all.weights,
                                       by_point(l, l->inputs[MASK], groups, taps));
    all = (npu_taps){npu_ops_merge_axes(l, all.indices, 0, 2),
                     npu_ops_merge_axes(l, all.weights, 0, 2)};
    int64_t channels = shape.dims[1] / groups, outputs = offsets->shape.dims[2];
    x = npu_value_reshape(
        l, x,
        &NPU_DIMS(shape.dims[0] * groups, channels, npu_shape_product(&shape, 2, shape.rank)));
    x = npu_value_arrange(l, npu_ops_move_axis(l, x, 1, 2), npu_order_row_major());
    npu_value *y = npu_value_reshape(l, npu_taps_sum(l, x, all),
                                     &NPU_DIMS(shape.dims[0], groups, outputs, taps, channels));
    return npu_ops_merge_axes(l, npu_ops_move_axis(l, y, 1, 3), 3, 5);
}

static npu_value *lower_deform_conv(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    npu_value *weights = npu_ops_merge_axes(l, l->inputs[1], 2, shape->rank);
    const int64_t *w = weights->shape.dims;
    int64_t groups = npu_attr_int(l->node, "group", 1), filters = w[0] / groups;
    npu_value *windows = deformed_windows(l, w[2]);
    /* The loops are sample, output, group, filter, tap and channel. */
    npu_contraction c = {
        .channel_dims = 1U << 2 | 1U << 3,
        .a = {windows, {{0, 1, 3, 0, 2, 3}, {1, 1, w[1], 0, 1, 1}, {0}}, npu_order_row_major()},
        .b = {weights,
              {{0, 0, 0, 0, 2, 1}, {0, 0, filters, 1, 1, 1}, {0}},
              npu_order_channels_last(3)},
        .shape = NPU_DIMS(shape->dims[0], w[0], windows->shape.dims[1]),
        .walk = {{0, 2, 1, 1}, {1, 1, filters, 1}, {0}},
        .order = npu_order_channels_last(3)};
    npu_step_dim(l, &c.loops, shape->dims[0], NPU_IR_ROW);
    npu_step_dim(l, &c.loops, c.shape.dims[2], NPU_IR_ROW);
    npu_step_dim(l, &c.loops, groups, NPU_IR_PARALLEL);
    npu_step_dim(l, &c.loops, filters, NPU_IR_COLUMN);
    npu_step_dim(l, &c.loops, w[2], NPU_IR_REDUCED_DIM);
    npu_step_dim(l, &c.loops, w[1], NPU_IR_REDUCED_DIM);
    return npu_ops_add_bias(l, npu_value_reshape(l, npu_contract(l, &c), shape), l->inputs[BIAS]);
}

// clang-format off
const npu_operator npu_deform_conv_operators[] = {
    {"DeformConv", infer_deform_conv, lower_deform_conv, {3, 5, NPU_FLOATS, 2},
     "dilations group kernel_shape offset_group pads strides", .settings = 1 << OFFSETS},
    {0},
};
// clang-format on
