/* Col2Im, one axis at a time. Taps that cannot land on the same pixel are copied into one plane,
 * and the planes are summed. Blocks that do not overlap thus take just a copy. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* The axes of what one step reads. */
enum { CHANNEL, TAP, BETWEEN, BLOCK, AFTER };

static npu_shape image_shape(const npu_node *node)
{
    npu_shape shape = npu_node_shape(node, 1);
    if (shape.rank < 1)
        NPU_INVALID(node, "input 'image_shape' is empty");
    npu_check_shape(node->scope, &shape);
    npu_shape_insert(node->scope, &shape, 0, 1);
    npu_shape_insert(node->scope, &shape, 0, npu_input_shape(node, 0)->dims[0]);
    return shape;
}

static npu_window window_of(const npu_node *node, const npu_shape *image)
{
    return npu_ops_window(node, image, npu_node_need_ints(node, "block_shape", 2));
}

static void infer_col2im(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, 3);
    npu_shape shape = image_shape(node);
    npu_window window = window_of(node, &shape);
    double taps = 1, blocks = 1;
    for (int d = 2; d < shape.rank; d++) {
        taps *= (double)window.axes[d].kernel;
        blocks *= (double)window.axes[d].outputs;
    }
    if (fmod((double)x->dims[1], taps) != 0 || (double)x->dims[2] != blocks)
        NPU_INVALID(node, "its input has shape %s; expected %.0f blocks, of %.0f values a channel",
                    npu_shape_text(x).text, blocks, taps);
    shape.dims[1] = (int64_t)((double)x->dims[1] / taps);
    npu_give_shape(node, shape);
}

/* `planes` is [channel][between][plane, pixel][after]. It gets `count` planes of `taps` each. */
static void place_taps(npu_lowering *l, npu_value *planes, int64_t span, const npu_value *x,
                       const struct npu_window_axis *along, int64_t first_tap, int64_t count,
                       int64_t taps, int64_t period)
{
    const int64_t *dims = x->shape.dims;
    npu_shape shape = NPU_DIMS(dims[CHANNEL], dims[BETWEEN], count, dims[BLOCK], taps, dims[AFTER]);
    npu_walk from = {
        {CHANNEL, BETWEEN, TAP, BLOCK, TAP, AFTER}, {1, 1, period, 1, 1, 1}, {[TAP] = first_tap}};
    npu_walk to = {{0, 1, 2, 2, 2, 3},
                   {1, 1, span + period * along->dilation, along->stride, along->dilation, 1},
                   {[2] = first_tap / period * span + first_tap * along->dilation}};
    npu_value_store(l, npu_value_walk(l, planes, &shape, &to), npu_value_walk(l, x, &shape, &from));
}

/* Gives [channel][between][pixel][after]. */
static npu_value *overlap_and_add(npu_lowering *l, npu_value *x,
                                  const struct npu_window_axis *along, int64_t size)
{
    const int64_t *dims = x->shape.dims;
    int64_t period = along->stride / npu_gcd(along->stride, along->dilation);
    int64_t whole = along->kernel / period, rest = along->kernel % period,
            count = whole + (rest > 0);
    int64_t span = along->pad_before + size + along->pad_after;
    npu_shape shape = NPU_DIMS(dims[CHANNEL], dims[BETWEEN], count, span, dims[AFTER]);
    npu_value *planes = npu_value_new(l, x->type, &shape, npu_order_row_major());
    if (count * span > along->kernel * along->outputs)
        npu_value_store(l, planes, npu_value_broadcast(l, npu_value_scalar(l, x->type, 0), &shape));
    npu_value *joined = npu_ops_merge_axes(l, planes, 2, 4);
    place_taps(l, joined, span, x, along, 0, whole, period, period);
    place_taps(l, joined, span, x, along, whole * period, 1, rest, period);
    npu_value *y = npu_value_slice(l, planes, 3, along->pad_before, size);
    if (count > 1)
        y = npu_value_reduce(l, y, 1U << 2, npu_operator_kind(l, x->type));
    return npu_ops_squeeze(l, y, 1U << 2);
}

static npu_value *lower_col2im(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    npu_window window = window_of(l->node, shape);
    npu_value *y = l->inputs[0];
    if (!npu_shape_count(shape))
        return npu_value_broadcast(l, npu_value_scalar(l, y->type, 0), shape);
    int64_t channels = npu_shape_product(shape, 0, 2), after = y->shape.dims[2];
    for (int d = 2; d < shape->rank; d++) {
        const struct npu_window_axis *along = &window.axes[d];
        int64_t between = npu_value_count(y) / channels / along->kernel / after;
        after /= along->outputs;
        y = npu_value_reshape(l, y,
                              &NPU_DIMS(channels, along->kernel, between, along->outputs, after));
        y = overlap_and_add(l, y, along, shape->dims[d]);
        y = npu_value_of(l, y->type, &y->shape, npu_term_wrap(l, y->term, y->type));
    }
    return npu_value_reshape(l, y, shape);
}

// clang-format off
const npu_operator npu_col2im_operators[] = {
    {"Col2Im", infer_col2im, lower_col2im, {3, 3, NPU_NUMBERS & ~(1 << NPU_I64 | 1 << NPU_U64), 1},
     "dilations pads strides", NPU_KINDS(FADD, ADD, ADD)},
    {0},
};
// clang-format on
