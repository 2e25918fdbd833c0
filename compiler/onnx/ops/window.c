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

npu_window npu_ops_window(npu_lowering *l, const npu_shape *input, npu_ints kernel)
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
        count_outputs(l, axis, input->dims[2 + i], padding);
    }
    return window;
}
