#include "compiler/ops/kit/window.h"

#include <inttypes.h>

enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };

static int64_t entry(const npu_node *node, const char *name, npu_ints list, int count, int index,
                     int64_t least)
{
    if (!list.count)
        return least;
    if (list.count != count)
        NPU_INVALID(node, "'%s' has %" PRId64 " values; expected %d", name, list.count, count);
    if (list.items[index] < least || list.items[index] > INT32_MAX)
        NPU_INVALID(node, "'%s' holds %" PRId64 "; expected %" PRId64 " to %d", name,
                    list.items[index], least, INT32_MAX);
    return list.items[index];
}

static int64_t setting(const npu_node *node, const char *name, int count, int index, int64_t least)
{
    return entry(node, name, npu_attr_ints(node, name), count, index, least);
}

static void count_outputs(const npu_node *node, struct npu_window_axis *axis, int64_t size,
                          int padding)
{
    int64_t span = (axis->kernel - 1) * axis->dilation + 1;
    if (padding == SAME_UPPER || padding == SAME_LOWER) {
        axis->outputs = npu_ceil_div(size, axis->stride);
        int64_t total = npu_max((axis->outputs - 1) * axis->stride + span - size, 0);
        axis->pad_before = (total + (padding == SAME_LOWER)) / 2;
        axis->pad_after = total - axis->pad_before;
        return;
    }
    int64_t padded = size + axis->pad_before + axis->pad_after;
    bool rounds_up = npu_attr_int(node, "ceil_mode", 0);
    int64_t slack = padded - span + (rounds_up ? axis->stride - 1 : 0);
    if (slack < 0)
        NPU_INVALID(node, "its window spans %" PRId64 " elements of a padded input of %" PRId64,
                    span, padded);
    axis->outputs = slack / axis->stride + 1;
    /* Rounding up adds no window that starts past the input. */
    if (rounds_up && (axis->outputs - 1) * axis->stride >= size + axis->pad_before)
        axis->outputs--;
}

static void count_spread_outputs(const npu_node *node, struct npu_window_axis *axis,
                                 const npu_shape *input, int index, int padding)
{
    int count = input->rank - 2;
    int64_t size = input->dims[2 + index];
    if (size > INT32_MAX)
        NPU_UNSUPPORTED(node, "its input has %" PRId64 " elements along an axis; the limit is %d",
                        size, INT32_MAX);
    int64_t full = (size - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1 +
                   setting(node, "output_padding", count, index, 0);
    npu_ints asked = npu_attr_ints(node, "output_shape");
    /* It may list the batch and the channels too. */
    if (asked.count == input->rank)
        asked = (npu_ints){asked.items + 2, count};
    if (asked.count || padding == SAME_UPPER || padding == SAME_LOWER) {
        axis->outputs =
            asked.count ? entry(node, "output_shape", asked, count, index, 1) : size * axis->stride;
        axis->pad_before = (npu_max(full - axis->outputs, 0) + (padding != SAME_UPPER)) / 2;
    } else {
        axis->outputs = full - axis->pad_before - axis->pad_after;
    }
    if (axis->outputs < 1)
        NPU_INVALID(node, "its pads leave no output along axis %d", 2 + index);
}

static npu_window read_window(const npu_node *node, const npu_shape *input, npu_ints kernel,
                              bool is_transposed)
{
    npu_window window = {.first = 2};
    int count = input->rank - 2;
    int padding = npu_attr_choice(node, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    if (!kernel.count)
        NPU_INVALID(node, "it needs the attribute 'kernel_shape'");
    for (int i = 0; i < count; i++) {
        struct npu_window_axis *axis = &window.axes[2 + i];
        axis->kernel = entry(node, "kernel_shape", kernel, count, i, 1);
        axis->stride = setting(node, "strides", count, i, 1);
        axis->dilation = setting(node, "dilations", count, i, 1);
        if (padding == NOTSET) {
            axis->pad_before = setting(node, "pads", 2 * count, i, 0);
            axis->pad_after = setting(node, "pads", 2 * count, count + i, 0);
        }
        if (is_transposed)
            count_spread_outputs(node, axis, input, i, padding);
        else
            count_outputs(node, axis, input->dims[2 + i], padding);
    }
    return window;
}

npu_window npu_ops_window(const npu_node *node, const npu_shape *input, npu_ints kernel)
{
    return read_window(node, input, kernel, false);
}

npu_window npu_ops_transposed_window(const npu_node *node, const npu_shape *input, npu_ints kernel)
{
    return read_window(node, input, kernel, true);
}

npu_ints npu_ops_kernel(const npu_node *node)
{
    const npu_edge *weights = npu_node_input(node, 1);
    npu_ints kernel = {weights->shape.dims + 2, weights->shape.rank - 2};
    npu_ints given = npu_attr_ints(node, "kernel_shape");
    if (given.count &&
        (given.count != kernel.count ||
         memcmp(given.items, kernel.items, (size_t)given.count * sizeof(int64_t)) != 0))
        NPU_INVALID(node, "'kernel_shape' differs from its weight, which has shape %s",
                    npu_shape_text(&weights->shape).text);
    return kernel;
}

npu_shape npu_window_shape(const npu_window *window, const npu_shape *input)
{
    npu_shape shape = *input;
    for (int d = window->first; d < shape.rank; d++)
        shape.dims[d] = window->axes[d].outputs;
    return shape;
}
