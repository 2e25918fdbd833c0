/* ConvTranspose. The outputs that are a whole number of strides apart form a phase. They all use
 * the same taps, so each phase is a plain convolution, and no product has an inserted zero. */
#include "base/math.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_PHASES = 1 << 14 };

/* One phase along one axis. Its output j is the sum, over t, of the input at
 * j + first_input + t * input_step times the weight at first_tap - t * tap_step. */
typedef struct {
    int64_t outputs, taps, first_tap, tap_step, first_input, input_step;
} phase;

static phase find_phase(const struct npu_window_axis *axis, int64_t first_output, int64_t inputs)
{
    int64_t divisor = npu_gcd(axis->stride, axis->dilation);
    int64_t position = first_output + axis->pad_before;
    phase p = {.outputs = npu_ceil_div(axis->outputs - first_output, axis->stride),
               .tap_step = axis->stride / divisor,
               .input_step = axis->dilation / divisor};
    for (int64_t tap = axis->kernel - 1; tap >= npu_max(axis->kernel - p.tap_step, 0); tap--) {
        if ((position - tap * axis->dilation) % axis->stride)
            continue;
        p.first_tap = tap;
        p.taps = tap / p.tap_step + 1;
        p.first_input = (position - tap * axis->dilation) / axis->stride;
        return p;
    }
    /* No tap reaches it. One product with the padding gives it its bias, like any other phase. */
    p.taps = 1;
    p.first_input = inputs;
    return p;
}

/* `weights` is [group][channel][filter][kernel...]. */
static npu_value *taps_of(npu_lowering *l, const npu_value *weights, const phase *phases)
{
    npu_shape shape = weights->shape;
    npu_walk walk = npu_walk_identity(shape.rank);
    for (int d = 3; d < shape.rank; d++) {
        shape.dims[d] = phases[d - 1].taps;
        walk.origin[d] = phases[d - 1].first_tap;
        walk.step[d] = -phases[d - 1].tap_step;
    }
    return npu_value_walk(l, weights, &shape, &walk);
}

/* Whether each input gives its own block of outputs, one for each tap. All phases then read the
 * same inputs, and can be the columns of one product. */
static bool tiles_output(const npu_window *window, const npu_shape *input)
{
    for (int d = 2; d < input->rank; d++) {
        const struct npu_window_axis *axis = &window->axes[d];
        if (axis->kernel != axis->stride || axis->dilation != 1 || axis->pad_before ||
            axis->outputs != input->dims[d] * axis->stride)
            return false;
    }
    return input->rank <= 4;
}

/* `c` has its operands and result, and no loops yet. `number` counts phases in row-major order.
 * With `takes_all`, the other phases are further columns of the first. */
static npu_value *contract_phase(npu_lowering *l, npu_contraction c, const npu_window *window,
                                 int64_t number, bool takes_all)
{
    int rank = c.shape.rank;
    const int64_t *w = c.b.value->shape.dims;
    phase phases[NPU_MAX_RANK] = {0};
    for (int axis = rank - 1; axis >= 2; axis--) {
        int64_t count = npu_min(window->axes[axis].stride, window->axes[axis].outputs);
        c.walk.origin[axis] = number % count;
        number /= count;
        phases[axis] =
            find_phase(&window->axes[axis], c.walk.origin[axis], c.a.value->shape.dims[axis]);
    }
    int sample = npu_step_dim(l, &c.loops, c.shape.dims[0], NPU_IR_ROW);
    npu_walk_move(&c.a.walk, sample, 0, 1);
    npu_walk_move(&c.walk, sample, 0, 1);
    for (int axis = 2; axis < rank; axis++) {
        int position = npu_step_dim(l, &c.loops, phases[axis].outputs, NPU_IR_ROW);
        c.a.walk.origin[axis] = phases[axis].first_input;
        npu_walk_move(&c.a.walk, position, axis, 1);
        npu_walk_move(&c.walk, position, axis, window->axes[axis].stride);
    }
    int group = npu_step_dim(l, &c.loops, w[0], NPU_IR_PARALLEL);
    npu_walk_move(&c.a.walk, group, 1, w[1]);
    npu_walk_move(&c.b.walk, group, 0, 1);
    npu_walk_move(&c.walk, group, 1, w[2]);
    for (int axis = 2; takes_all && axis < rank; axis++) {
        int tap = npu_step_dim(l, &c.loops, window->axes[axis].kernel, NPU_IR_COLUMN);
        npu_walk_move(&c.b.walk, tap, axis + 1, 1);
        npu_walk_move(&c.walk, tap, axis, 1);
    }
    int filter = npu_step_dim(l, &c.loops, w[2], NPU_IR_COLUMN);
    npu_walk_move(&c.b.walk, filter, 2, 1);
    npu_walk_move(&c.walk, filter, 1, 1);
    c.channel_dims = 1U << group | 1U << filter;
    for (int axis = 2; !takes_all && axis < rank; axis++) {
        int tap = npu_step_dim(l, &c.loops, phases[axis].taps, NPU_IR_REDUCED_DIM);
        npu_walk_move(&c.a.walk, tap, axis, phases[axis].input_step);
        npu_walk_move(&c.b.walk, tap, axis + 1, 1);
    }
    int channel = npu_step_dim(l, &c.loops, w[1], NPU_IR_REDUCED_DIM);
    npu_walk_move(&c.a.walk, channel, 1, 1);
    npu_walk_move(&c.b.walk, channel, 1, 1);
    if (!takes_all)
        c.b.value = taps_of(l, c.b.value, phases);
    return npu_contract(l, &c);
}

static npu_window window_of(const npu_node *node)
{
    return npu_ops_transposed_window(node, npu_input_shape(node, 0), npu_ops_kernel(node));
}

static void infer_conv_transpose(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, 5);
    const npu_shape *w = npu_node_need_rank(node, 1, "its weight", x->rank, x->rank);
    int64_t groups = npu_attr_int(node, "group", 1);
    if (groups < 1 || w->dims[0] % groups || w->dims[0] != x->dims[1] || groups > INT32_MAX)
        NPU_INVALID(node,
                    "a weight of shape %s does not fit an input of shape %s with group %" PRId64,
                    npu_shape_text(w).text, npu_shape_text(x).text, groups);
    npu_window window = window_of(node);
    npu_shape shape = npu_window_shape(&window, x);
    shape.dims[1] = groups * npu_min(w->dims[1], UINT32_MAX);
    double macs = (double)x->dims[0] * (double)w->dims[0] * (double)w->dims[1];
    node->repetitions = 1;
    for (int axis = 2; axis < x->rank; axis++) {
        int64_t phases = npu_min(window.axes[axis].stride, shape.dims[axis]);
        double taps = 0;
        node->repetitions *= phases;
        if (node->repetitions > MAX_PHASES)
            NPU_UNSUPPORTED(node, "the product of its strides exceeds %d", MAX_PHASES);
        for (int64_t first = 0; first < phases; first++) {
            phase p = find_phase(&window.axes[axis], first, x->dims[axis]);
            taps += (double)p.outputs * (double)p.taps;
        }
        macs *= taps;
    }
    npu_give_shape(node, shape);
    npu_need_bias(node);
    npu_count_macs(node, macs);
}

static npu_value *lower_conv_transpose(npu_lowering *l)
{
    npu_shape grouped = l->inputs[1]->shape;
    int64_t groups = npu_attr_int(l->node, "group", 1);
    grouped.dims[0] /= groups;
    npu_shape_insert(l->scope, &grouped, 0, groups);
    npu_window window = window_of(l->node);
    npu_order order = npu_order_channels_last(grouped.rank - 1);
    npu_contraction c = {.a = {l->inputs[0], .order = order},
                         .b = {npu_value_share(l, npu_value_reshape(l, l->inputs[1], &grouped)),
                               .order = npu_order_channels_last(grouped.rank)},
                         .copies_inputs = true,
                         .shape = npu_result(l)->shape,
                         .order = npu_result(l)->layout ? *npu_result(l)->layout : order};
    bool at_once = tiles_output(&window, &l->inputs[0]->shape);
    for (int64_t number = 0; number < (at_once ? 1 : l->node->repetitions); number++)
        c.rest_of = contract_phase(l, c, &window, number, at_once);
    return npu_ops_add_bias(l, c.rest_of, l->inputs[2]);
}

// clang-format off
const npu_operator npu_conv_transpose_operators[] = {
    {"ConvTranspose", infer_conv_transpose, lower_conv_transpose, {2, 3, NPU_FLOATS, 3},
     NPU_WINDOW_ATTRIBUTES " group output_padding output_shape", .traits = NPU_PRODUCT | NPU_CONVOLVES},
    {0},
};
// clang-format on
