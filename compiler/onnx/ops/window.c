/* The geometry that convolutions and pools share. */
#include "compiler/onnx/ops/ops.h"

enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };

static int64_t entry(npu_lowering *l, const char *name, npu_ints list, int count, int index,
                     int64_t least)
{
    if (!list.count)
        return least;
    if (list.count != count)
        NPU_INVALID(l, "'%s' has %" PRId64 " values; expected %d", name, list.count, count);
    if (list.items[index] < least || list.items[index] > INT32_MAX)
        NPU_INVALID(l, "'%s' holds %" PRId64 "; expected %" PRId64 " to %d", name,
                    list.items[index], least, INT32_MAX);
    return list.items[index];
}

static int64_t setting(npu_lowering *l, const char *name, int count, int index, int64_t least)
{
    return entry(l, name, npu_attr_ints(l, name), count, index, least);
}

static void count_outputs(npu_lowering *l, struct npu_window_axis *axis, int64_t size, int padding)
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
    bool rounds_up = npu_attr_int(l, "ceil_mode", 0);
    int64_t slack = padded - span + (rounds_up ? axis->stride - 1 : 0);
    if (slack < 0)
        NPU_INVALID(l, "its window spans %" PRId64 " elements of a padded input of %" PRId64, span,
                    padded);
    axis->outputs = slack / axis->stride + 1;
    /* Rounding up adds no window that starts past the input. */
    if (rounds_up && (axis->outputs - 1) * axis->stride >= size + axis->pad_before)
        axis->outputs--;
}

static void count_spread_outputs(npu_lowering *l, struct npu_window_axis *axis,
                                 const npu_shape *input, int index, int padding)
{
    int count = input->rank - 2;
    int64_t size = input->dims[2 + index];
    if (size > INT32_MAX)
        NPU_UNSUPPORTED(l, "its input has %" PRId64 " elements along an axis; the limit is %d",
                        size, INT32_MAX);
    int64_t full = (size - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1 +
                   setting(l, "output_padding", count, index, 0);
    npu_ints asked = npu_attr_ints(l, "output_shape");
    /* It may list the batch and the channels too. */
    if (asked.count == input->rank)
        asked = (npu_ints){asked.items + 2, count};
    if (asked.count || padding == SAME_UPPER || padding == SAME_LOWER) {
        axis->outputs =
            asked.count ? entry(l, "output_shape", asked, count, index, 1) : size * axis->stride;
        axis->pad_before = (npu_max(full - axis->outputs, 0) + (padding != SAME_UPPER)) / 2;
    } else {
        axis->outputs = full - axis->pad_before - axis->pad_after;
    }
    if (axis->outputs < 1)
        NPU_INVALID(l, "its pads leave no output along axis %d", 2 + index);
}

static npu_window read_window(npu_lowering *l, const npu_shape *input, npu_ints kernel,
                              bool is_transposed)
{
    npu_window window = {.first = 2};
    int count = input->rank - 2;
    int padding = npu_attr_choice(l, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    if (!kernel.count)
        NPU_INVALID(l, "it needs the attribute 'kernel_shape'");
    for (int i = 0; i < count; i++) {
        struct npu_window_axis *axis = &window.axes[2 + i];
        axis->kernel = entry(l, "kernel_shape", kernel, count, i, 1);
        axis->stride = setting(l, "strides", count, i, 1);
        axis->dilation = setting(l, "dilations", count, i, 1);
        if (padding == NOTSET) {
            axis->pad_before = setting(l, "pads", 2 * count, i, 0);
            axis->pad_after = setting(l, "pads", 2 * count, count + i, 0);
        }
        if (is_transposed)
            count_spread_outputs(l, axis, input, i, padding);
        else
            count_outputs(l, axis, input->dims[2 + i], padding);
    }
    return window;
}

npu_window npu_ops_window(npu_lowering *l, const npu_shape *input, npu_ints kernel)
{
    return read_window(l, input, kernel, false);
}

npu_window npu_ops_transposed_window(npu_lowering *l, const npu_shape *input, npu_ints kernel)
{
    return read_window(l, input, kernel, true);
}

npu_ints npu_ops_kernel(npu_lowering *l, const npu_value *weights)
{
    npu_ints kernel = {weights->shape.dims + 2, weights->shape.rank - 2};
    npu_ints given = npu_attr_ints(l, "kernel_shape");
    if (given.count &&
        (given.count != kernel.count ||
         memcmp(given.items, kernel.items, (size_t)given.count * sizeof(int64_t)) != 0))
        NPU_INVALID(l, "'kernel_shape' differs from its weight, which has shape %s",
                    npu_shape_text(&weights->shape).text);
    return kernel;
}
