/* Convolutions, pools, resizing and recurrences, along axes whose size is known only at run time.
 */
#include "compiler/ops/kit/window.h"
#include "compiler/sizes/rules.h"

#define SPATIAL (~3U)

static npu_size window_outputs(const npu_sizing *s, npu_size size,
                               const struct npu_window_axis *axis)
{
    int64_t span = (axis->kernel - 1) * axis->dilation + 1;
    bool rounds_up = npu_attr_int(s->node, "ceil_mode", 0);
    int64_t growth = axis->pad_before + axis->pad_after - span + axis->stride;
    /* Rounding up adds no window that starts past the input. */
    if (rounds_up)
        growth = npu_min(growth, axis->pad_before) + axis->stride - 1;
    npu_size room = npu_dimension_offset(size, growth);
    room = npu_dimension_provided(s->node, GREATER(room, KNOWN(0)), LESSER(room, KNOWN(0)),
                                  "its window is larger than its padded input");
    return npu_dimension_quotient(room, KNOWN(axis->stride));
}

/* A window that reaches past the count would count the tail, so it is divided by its share of real
 * elements. */
static npu_edge *without_tail(npu_sizing *s, npu_edge *y, const npu_sizes *sizes, unsigned axes)
{
    npu_shape shape = npu_sizes_bound(sizes);
    shape.dims[0] = shape.dims[1] = 1;
    npu_edge *ones = PART("Expand", npu_sizing_scalar(s, y->type, 1), npu_sizing_list(s, shape));
    s->inputs.items[0] = npu_fill_tails(s, ones, sizes, axes, 0);
    return PART("Div", y, npu_on_bounds(s)->outputs.items[0]);
}

static void slide(npu_sizing *s)
{
    const npu_node *node = s->node;
    const npu_shape *shape =
        npu_node_need_rank(node, 0, "its input", 3, 2 + NPU_IR_MAX_PADDED_AXES);
    bool is_transposed = npu_node_is(node, "ConvTranspose"), has_weight = s->inputs.count > 1;
    bool rounds_up = npu_attr_int(node, "ceil_mode", 0);
    bool counts_pads = npu_attr_int(node, "count_include_pad", 0);
    bool pads_to_fit = npu_attr_choice(node, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER") > 1;
    npu_need_known_inputs(s, 1);
    npu_need_known_axes(s, 0, (unsigned)has_weight << 1);
    if (has_weight)
        npu_node_need_rank(node, 1, "its weight", shape->rank, shape->rank);
    if (NPU_ATTR(node, "output_shape", INTS) || (rounds_up && counts_pads))
        npu_need_known_axes(s, 0, SPATIAL);
    if (npu_edge_is_used(npu_node_output(node, 1)))
        npu_need_known_axes(s, 0, ~1U);
    npu_ints kernel = has_weight ? npu_ops_kernel(node) : npu_attr_ints(node, "kernel_shape");
    npu_window window =
        (is_transposed ? npu_ops_transposed_window : npu_ops_window)(node, shape, kernel);
    npu_sizes sizes = npu_input_sizes(s, 0),
              result = {sizes.rank, {sizes.of[0], has_weight ? NULL : sizes.of[1]}};
    unsigned overrun = 0;
    for (int d = 2; d < sizes.rank; d++) {
        const struct npu_window_axis *axis = &window.axes[d];
        if (npu_dimension_is_number(sizes.of[d]))
            continue;
        /* Then the pads themselves depend on the size. */
        if (pads_to_fit && axis->stride > 1 && !is_transposed)
            npu_need_known_axes(s, 0, 1U << d);
        result.of[d] = is_transposed
                           ? npu_dimension_add(KNOWN(axis->outputs - shape->dims[d] * axis->stride),
                                               axis->stride, sizes.of[d])
                           : window_outputs(s, sizes.of[d], axis);
        overrun |= (unsigned)(is_transposed || axis->pad_after || rounds_up) << d;
    }
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &sizes, overrun, s->fill);
    if (!overrun || counts_pads || !npu_node_is(node, "AveragePool")) {
        npu_finish_on_bounds(s, result);
        return;
    }
    npu_edge *y = npu_on_bounds(s)->outputs.items[0];
    npu_finish_as(s, 0, without_tail(s, y, &sizes, overrun), result);
}

/* As ONNX Runtime, in float32. */
static npu_size scaled_size(const npu_sizing *s, npu_size size, double scale)
{
    if (scale == floor(scale) && scale <= INT32_MAX)
        return TIMES(size, KNOWN((int64_t)scale));
    npu_edge *real = PART("Mul", CAST(SCALAR(size), NPU_F32), npu_sizing_scalar(s, NPU_F32, scale));
    return npu_dimension_element(CAST(real, NPU_I32), 0);
}

/* These mappings need only the scales. A tail that repeats the last element acts as the edge. */
static void resize(npu_sizing *s)
{
    const npu_node *node = s->node;
    npu_edge *listed = npu_node_optional(node, node->opset < 11 ? 1 : 2), *x = s->inputs.items[0];
    npu_sizes sizes = npu_input_sizes(s, 0), result = {.rank = sizes.rank};
    const char *mapping = npu_attr_text(node, "coordinate_transformation_mode", "half_pixel");
    bool needs_size = npu_word_index("asymmetric half_pixel", mapping) == NPU_IR_NONE ||
                      npu_attr_int(node, "antialias", 0) ||
                      npu_attr_int(node, "exclude_outside", 0);
    npu_need_known_inputs(s, 1);
    if (!listed || npu_edge_count(listed) != sizes.rank || NPU_ATTR(node, "axes", INTS) ||
        npu_word_index("tf_crop_and_resize tf_half_pixel_for_nn", mapping) != NPU_IR_NONE)
        npu_need_known_inputs(s, 0);
    const double *scales = npu_edge_reals(listed, "input 'scales'");
    for (int d = 0; d < sizes.rank; d++) {
        npu_size size = sizes.of[d];
        if (npu_dimension_is_number(size))
            continue;
        result.of[d] = scaled_size(s, size, scales[d]);
        if (scales[d] == 1)
            continue;
        npu_need_known_axes(s, 0, (unsigned)needs_size << d);
        npu_edge *last =
            npu_sizing_tensor(s, NPU_DIMS(1), (npu_size[]){npu_dimension_offset(size, -1)});
        x = npu_fill_tail_with(s, x, d, size, npu_pick(s, x, d, last));
    }
    s->inputs.items[0] = x;
    npu_finish_on_bounds(s, result);
}

/* No frame reaches past the signal. */
static void frame(npu_sizing *s)
{
    npu_node_need_rank(s->node, 0, "its signal", 2, 3);
    npu_need_known_inputs(s, 1);
    npu_need_known_axes(s, 0, 1U << 2);
    npu_sizes sizes = npu_input_sizes(s, 0);
    npu_edge *y = npu_on_bounds(s)->outputs.items[0], *window = npu_node_optional(s->node, 2);
    struct npu_window_axis axis = {.stride = npu_node_int(s->node, 1, "frame_step"), .dilation = 1};
    axis.kernel = window ? npu_edge_count(window) : npu_node_int(s->node, 3, "frame_length");
    npu_finish_as(s, 0, y, (npu_sizes){.of = {sizes.of[0], window_outputs(s, sizes.of[1], &axis)}});
}

/* The count of the steps is every sample's length. */
static void recur(npu_sizing *s)
{
    enum { LENGTHS = 4 };
    npu_node_need_rank(s->node, 0, "its input", 3, 3);
    npu_need_known_inputs(s, npu_attr_int(s->node, "layout", 0) ? 0 : 1);
    npu_need_known_axes(s, 0, ~1U);
    npu_sizes sizes = npu_input_sizes(s, 0);
    while (s->inputs.count <= LENGTHS)
        NPU_PUSH(s->scope, &s->inputs, NULL);
    npu_edge *steps = CAST(SCALAR(sizes.of[0]), NPU_I32), *given = s->inputs.items[LENGTHS];
    s->inputs.items[LENGTHS] =
        given ? PART("Min", given, steps) : PART("Expand", steps, LIST(sizes.of[1]->number));
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &sizes, 1, 0);
    npu_edges results = npu_on_bounds(s)->outputs;
    for (size_t i = 0; i < results.count; i++)
        if (results.items[i])
            npu_finish_as(s, i, results.items[i], (npu_sizes){.of = {i ? NULL : sizes.of[0]}});
}

const npu_size_rule npu_window_rules[] = {
    {"Conv ConvTranspose AveragePool LpPool", slide, .fill = 0},
    {"MaxPool", slide, .fill = -INFINITY},
    {"Resize", .apply = resize},
    {"STFT", .apply = frame},
    {"RNN GRU LSTM", .apply = recur},
    {0},
};
