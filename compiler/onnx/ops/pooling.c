/* Windowed and global pools. */
#include "compiler/onnx/ops/ops.h"

/* Sums of this many bytes are exact as floats. */
enum { MAX_SUMMED_CODES = 1 << 16 };
enum { MAX_PADDED_AVERAGES = 1 << 26 };

static npu_window pool_window(npu_lowering *l)
{
    npu_node_need_rank(l, l->inputs[0], "its input", 3, 2 + NPU_IR_MAX_PADDED_AXES);
    return npu_ops_window(l, &l->inputs[0]->shape, npu_attr_ints(l, "kernel_shape"));
}

/* Over a window if there is one, and else over the axes whose bits are set. */
static npu_value *combine(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                          npu_ir_term_kind kind, double pad)
{
    return window ? npu_value_slide(l, x, window, kind, pad) : npu_value_reduce(l, x, axes, kind);
}

static npu_value *maximum(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes)
{
    npu_quantized q;
    if (npu_quantized_match(l, &q, x))
        return npu_quantized_value(l, &q, maximum(l, q.codes, window, axes));
    if (npu_dtype_is_float(x->type))
        return combine(l, x, window, axes, NPU_IR_FMAX, -INFINITY);
    return combine(l, x, window, axes, NPU_IR_MAX, (double)npu_dtype_min(x->type));
}

/* Of `taps` elements each. Codes are summed as they are, and dequantized once. */
static npu_value *sum(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                      double taps)
{
    npu_quantized q;
    if (!npu_quantized_match(l, &q, x) || npu_dtype_bytes(q.codes->type) != 1 || taps < 1 ||
        taps > MAX_SUMMED_CODES)
        return combine(l, x, window, axes, NPU_IR_FADD, 0);
    npu_value *total = combine(l, q.codes, window, axes, NPU_IR_ADD, q.zero);
    total->type = NPU_I32;
    q.zero *= taps;
    return npu_quantized_value(l, &q, total);
}

npu_value *npu_ops_mean(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    double taps = (double)npu_shape_count(&reduced);
    if (!npu_dtype_is_float(x->type))
        return npu_value_binary(l, NPU_IR_DIV, npu_value_reduce(l, x, axes, NPU_IR_ADD),
                                npu_value_scalar(l, x->type, taps));
    return npu_value_binary(l, NPU_IR_FMUL, sum(l, x, NULL, axes, taps),
                            npu_value_scalar(l, x->type, 1 / taps));
}

static npu_value *lower_max_pool(npu_lowering *l)
{
    npu_window window = pool_window(l);
    return maximum(l, l->inputs[0], &window, 0);
}

/* How many of an output's taps lie in [low, high). */
static int64_t taps_inside(const struct npu_window_axis *axis, int64_t output, int64_t low,
                           int64_t high)
{
    int64_t start = output * axis->stride - axis->pad_before;
    int64_t first = npu_ceil_div(npu_max(low - start, 0), axis->dilation);
    int64_t end = npu_min(npu_ceil_div(npu_max(high - start, 0), axis->dilation), axis->kernel);
    return npu_max(end - first, 0);
}

/* One over the taps that count, for each output along an axis. A scalar if all do. */
static npu_value *axis_weights(npu_lowering *l, const npu_window *window, int d)
{
    const struct npu_window_axis *axis = &window->axes[d];
    const npu_shape *input = &l->inputs[0]->shape;
    bool counts_pads = npu_attr_int(l, "count_include_pad", 0);
    int64_t low = counts_pads ? -axis->pad_before : 0;
    int64_t high = input->dims[d] + (counts_pads ? axis->pad_after : 0);
    if (taps_inside(axis, 0, low, high) == axis->kernel &&
        taps_inside(axis, axis->outputs - 1, low, high) == axis->kernel)
        return npu_value_scalar(l, NPU_F32, 1 / (double)axis->kernel);
    if (axis->outputs > MAX_PADDED_AVERAGES)
        NPU_UNSUPPORTED(l, "it has %" PRId64 " outputs along a padded axis; the limit is %d",
                        axis->outputs, MAX_PADDED_AVERAGES);
    float *weights = NPU_NEW(l->scope, float, (size_t)axis->outputs);
    for (int64_t i = 0; i < axis->outputs; i++)
        weights[i] = 1 / (float)npu_max(taps_inside(axis, i, low, high), 1);
    return npu_value_align(l, npu_value_list(l, NPU_F32, axis->outputs, weights), d, input->rank);
}

npu_value *npu_lower_average_pool(npu_lowering *l)
{
    npu_window window = pool_window(l);
    npu_value *x = l->inputs[0], *weights = axis_weights(l, &window, 2);
    double taps = (double)window.axes[2].kernel;
    for (int d = 3; d < x->shape.rank; d++) {
        weights = npu_value_binary(l, NPU_IR_FMUL, weights, axis_weights(l, &window, d));
        taps *= (double)window.axes[d].kernel;
    }
    return npu_value_binary(l, NPU_IR_FMUL, sum(l, x, &window, 0, taps), weights);
}

static unsigned spatial_axes(npu_lowering *l)
{
    npu_node_need_rank(l, l->inputs[0], "its input", 2, NPU_MAX_RANK);
    return (1U << l->inputs[0]->shape.rank) - 4;
}

npu_value *npu_lower_global_average_pool(npu_lowering *l)
{
    return npu_ops_mean(l, l->inputs[0], spatial_axes(l));
}

static npu_value *lower_global_max_pool(npu_lowering *l)
{
    return maximum(l, l->inputs[0], NULL, spatial_axes(l));
}

// clang-format off
const npu_operator npu_pooling_operators[] = {
    {"MaxPool", lower_max_pool, {1, NPU_FLOATS | NPU_BYTES, 1},
     .attributes = NPU_WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {"AveragePool", npu_lower_average_pool, {1, NPU_FLOATS, 1},
     .attributes = NPU_WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"GlobalAveragePool", npu_lower_global_average_pool, {1, NPU_FLOATS, 1}, .attributes = ""},
    {"GlobalMaxPool", lower_global_max_pool, {1, NPU_FLOATS, 1}, .attributes = ""},
    {0},
};
// clang-format on
