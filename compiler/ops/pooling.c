/* Windowed and global pools. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_PADDED_AVERAGES = 1 << 26 };

static npu_window pool_window(const npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, 2 + NPU_IR_MAX_PADDED_AXES);
    return npu_ops_window(node, x, npu_attr_ints(node, "kernel_shape"));
}

static void infer_pool(npu_node *node)
{
    npu_window window = pool_window(node);
    npu_give_shape(node, npu_window_shape(&window, npu_input_shape(node, 0)));
}

static void infer_max_pool(npu_node *node)
{
    infer_pool(node);
    npu_give(node, 1, NPU_I64, node->outputs.items[0]->shape);
}

/* Cuts a window into its last axis of several taps and the rest, if two passes take fewer. */
static bool separate(npu_window *first, npu_window *rest, const npu_window *window,
                     const npu_value *x)
{
    const npu_shape *shape = &x->shape;
    /* What storing a result and fetching it again are worth. */
    double taps_of_a_pass = 1 + npu_dtype_bytes(x->type);
    int last = shape->rank - 1;
    while (last > 2 && window->axes[last].kernel == 1)
        last--;
    *first = *rest = *window;
    double other_taps = 1, rows = 1; /* of the first pass, for each of the result's */
    for (int d = 2; d < shape->rank; d++) {
        const struct npu_window_axis *axis = &window->axes[d];
        (d == last ? rest : first)->axes[d] =
            (struct npu_window_axis){.kernel = 1,
                                     .stride = 1,
                                     .dilation = 1,
                                     .outputs = d == last ? axis->outputs : shape->dims[d]};
        other_taps *= d == last ? 1 : (double)axis->kernel;
        rows *= d == last ? 1 : (double)shape->dims[d] / (double)npu_max(axis->outputs, 1);
    }
    double taps = (double)window->axes[last].kernel;
    return other_taps > 1 && taps > 1 &&
           rows * (taps + taps_of_a_pass) + other_taps < taps * other_taps;
}

static npu_value *maximum(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes)
{
    npu_quantized q;
    npu_window first, rest;
    if (npu_quantized_match(l, &q, x))
        return npu_quantized_value(l, &q, maximum(l, q.codes, window, axes));
    if (window && separate(&first, &rest, window, x))
        return maximum(l, maximum(l, x, &first, 0), &rest, 0);
    if (npu_dtype_is_float(x->type))
        return npu_ops_combine(l, x, window, axes, NPU_IR_FMAXM, -INFINITY);
    return npu_ops_combine(l, x, window, axes, NPU_IR_MAX, (double)npu_dtype_min(x->type));
}

/* The row-major positions within the axes [first, end), for a tensor of that shape. */
static npu_value *positions_in(npu_lowering *l, npu_shape shape, int first, int end)
{
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = d >= first && d < end ? shape.dims[d] : 1;
    return npu_value_reshape(l, npu_value_positions(l, npu_shape_count(&shape), 0, 1), &shape);
}

static npu_term *column_major(npu_lowering *l, npu_term *position, const npu_shape *shape)
{
    npu_term *turned = WHOLE(0);
    for (int d = shape->rank - 1; d >= 2; d--) {
        npu_term *size = WHOLE(shape->dims[d]);
        turned = OP2(ADD, OP2(MUL, turned, size), OP2(REM, position, size));
        position = OP2(DIV, position, size);
    }
    return turned;
}

/* Where each window's first maximum is, in the whole input. */
static npu_value *indices_of(npu_lowering *l, npu_value *x, const npu_window *window, npu_value *y)
{
    const npu_shape *shape = &x->shape;
    if (npu_value_count(x) > INT32_MAX)
        NPU_UNSUPPORTED(l, "its indices exceed %d", INT32_MAX);
    npu_value *labels = npu_value_broadcast(l, positions_in(l, *shape, 2, shape->rank), shape);
    npu_term *within =
        npu_value_slide_find(l, x, window, npu_value_materialize(l, y), labels)->term;
    if (npu_attr_int(l->node, "storage_order", 0))
        within = column_major(l, within, shape);
    npu_term *plane = npu_value_term(l, positions_in(l, *shape, 0, 2), &y->shape);
    npu_term *start = OP2(MUL, plane, WHOLE(npu_shape_product(shape, 2, shape->rank)));
    return npu_value_of(l, NPU_I64, &y->shape, OP2(ADD, start, within));
}

static npu_value *lower_max_pool(npu_lowering *l)
{
    npu_window window = pool_window(l->node);
    if (!npu_edge_is_used(npu_node_output(l->node, 1)))
        return maximum(l, l->inputs[0], &window, 0);
    npu_value *x = npu_value_materialize(l, l->inputs[0]), *y = maximum(l, x, &window, 0);
    l->outputs[1] = indices_of(l, x, &window, y);
    return y;
}

static void infer_max_unpool(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, NPU_MAX_RANK);
    npu_node_need_shape(node, 1, "input 'I'", *x);
    npu_need_indices(node, 1);
    npu_window window = npu_ops_transposed_window(node, x, npu_attr_ints(node, "kernel_shape"));
    npu_shape shape = npu_window_shape(&window, x);
    npu_ints asked = npu_node_ints(node, "output_shape", 2);
    if (asked.items && asked.count != shape.rank)
        NPU_INVALID(node, "'output_shape' has %" PRId64 " values; expected %d", asked.count,
                    shape.rank);
    for (int d = 0; asked.items && d < asked.count; d++) {
        if (asked.items[d] < 0)
            NPU_INVALID(node, "'output_shape' holds %" PRId64 "; expected a size", asked.items[d]);
        shape.dims[d] = asked.items[d];
    }
    npu_give_shape(node, shape);
}

static npu_value *lower_max_unpool(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *indices = l->inputs[1];
    npu_shape shape = npu_result(l)->shape, flat = NPU_DIMS(npu_shape_count(&shape));
    indices =
        npu_ops_indices_from_start(l, npu_ops_merge_axes(l, indices, 0, shape.rank), flat.dims[0]);
    npu_value *zeros = npu_value_broadcast(l, npu_value_scalar(l, x->type, 0), &flat);
    return npu_value_reshape(
        l, npu_ops_scatter(l, zeros, indices, npu_ops_merge_axes(l, x, 0, shape.rank), 0), &shape);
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
    bool counts_pads = npu_attr_int(l->node, "count_include_pad", 0);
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

static npu_value *lower_average_pool(npu_lowering *l)
{
    npu_window window = pool_window(l->node);
    npu_value *x = l->inputs[0], *weights = axis_weights(l, &window, 2);
    double taps = (double)window.axes[2].kernel;
    for (int d = 3; d < x->shape.rank; d++) {
        weights = npu_value_binary(l, NPU_IR_FMUL, weights, axis_weights(l, &window, d));
        taps *= (double)window.axes[d].kernel;
    }
    return npu_value_binary(l, NPU_IR_FMUL, npu_ops_sum(l, x, &window, 0, taps), weights);
}

static void infer_global_pool(npu_node *node)
{
    npu_shape shape = *npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK);
    for (int d = 2; d < shape.rank; d++)
        shape.dims[d] = 1;
    npu_give_shape(node, shape);
}

static unsigned spatial_axes(npu_lowering *l)
{
    return (1U << l->inputs[0]->shape.rank) - 4;
}

static npu_value *lower_global_average_pool(npu_lowering *l)
{
    return npu_ops_mean(l, l->inputs[0], spatial_axes(l));
}

static npu_value *lower_global_max_pool(npu_lowering *l)
{
    return maximum(l, l->inputs[0], NULL, spatial_axes(l));
}

static double norm_order(npu_lowering *l)
{
    double p = l->node->opset < 2 ? npu_attr_float(l->node, "p", 2)
                                  : (double)npu_attr_int(l->node, "p", 2);
    if (!(p > 0))
        NPU_INVALID(l, "'p' is not positive");
    return p;
}

static npu_term *raised(npu_lowering *l, npu_term *x)
{
    double p = norm_order(l);
    return p == 1 ? FABS(x) : p == 2 ? FMUL(x, x) : npu_term_pow(l, FABS(x), REAL(p));
}

static npu_term *root(npu_lowering *l, npu_term *x)
{
    double p = norm_order(l);
    return p == 1 ? x : p == 2 ? OP1(FSQRT, x) : npu_term_pow(l, x, REAL(1 / p));
}

static npu_value *norm(npu_lowering *l, const npu_window *window, unsigned axes)
{
    npu_value *powers = npu_ops_map(l, raised, npu_ops_retype(l, l->inputs[0], NPU_F32));
    npu_value *y = npu_ops_map(l, root, npu_ops_combine(l, powers, window, axes, NPU_IR_FADD, 0));
    return npu_ops_retype(l, y, l->inputs[0]->type);
}

static npu_value *lower_lp_pool(npu_lowering *l)
{
    npu_window window = pool_window(l->node);
    return norm(l, &window, 0);
}

static npu_value *lower_global_lp_pool(npu_lowering *l)
{
    return norm(l, NULL, spatial_axes(l));
}

// clang-format off
const npu_operator npu_pooling_operators[] = {
    {"MaxPool", infer_max_pool, lower_max_pool, {1, 1, NPU_FLOATS | NPU_BYTES, 1},
     NPU_WINDOW_ATTRIBUTES " ceil_mode storage_order", .traits = NPU_KEEPS_RANGE},
    {"AveragePool", infer_pool, lower_average_pool, {1, 1, NPU_FLOATS, 1},
     NPU_WINDOW_ATTRIBUTES " ceil_mode count_include_pad", .traits = NPU_MIXES},
    {"GlobalAveragePool", infer_global_pool, lower_global_average_pool, {1, 1, NPU_FLOATS, 1}, .traits = NPU_MIXES},
    {"GlobalMaxPool", infer_global_pool, lower_global_max_pool, {1, 1, NPU_FLOATS, 1}, .traits = NPU_KEEPS_RANGE},
    {"LpPool", infer_pool, lower_lp_pool, {1, 1, NPU_FLOATS, 1}, .attributes = NPU_WINDOW_ATTRIBUTES " ceil_mode p"},
    {"GlobalLpPool", infer_global_pool, lower_global_lp_pool, {1, 1, NPU_FLOATS, 1}, .attributes = "p"},
    {"MaxUnpool", infer_max_unpool, lower_max_unpool, {2, 3, NPU_FLOATS, 1}, .attributes = "kernel_shape pads strides"},
    {0},
};
// clang-format on
