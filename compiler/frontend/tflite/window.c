#include "compiler/frontend/tflite/window.h"

#include <inttypes.h>

enum { SAME, VALID };

npu_shape npu_tflite_window_sizes(const npu_tflite_op *op, int axes, int first, int64_t fallback)
{
    npu_shape sizes = {.rank = axes};
    for (int d = 0; d < axes; d++) {
        /* The schema has the width before the height. */
        int field = first + (d < axes - 2 ? d : 2 * axes - 3 - d);
        sizes.dims[d] = first && npu_flat_has(op->options, field) ? OPTION(field) : fallback;
        if (sizes.dims[d] < 1)
            NPU_INVALID(op, "a stride, dilation or size of its window is %" PRId64, sizes.dims[d]);
    }
    return sizes;
}

npu_tflite_window npu_tflite_read_window(const npu_tflite_op *op, int axes, int dilations)
{
    if (OPTION(0) > VALID)
        NPU_UNSUPPORTED(op, "padding %" PRId64, OPTION(0));
    return (npu_tflite_window){OPTION(0) == SAME, npu_tflite_window_sizes(op, axes, 1, 0),
                               npu_tflite_window_sizes(op, axes, dilations, 1)};
}

void npu_tflite_set_window(npu_tflite_op *op, const npu_tflite_window *window)
{
    npu_node *node = npu_latest(op->graph);
    npu_set_dims(node, "strides", window->strides);
    if (window->is_same)
        npu_set_text(node, "auto_pad", "SAME_UPPER");
    for (int d = 0; d < window->dilations.rank; d++) {
        if (window->dilations.dims[d] > 1) {
            npu_set_dims(node, "dilations", window->dilations);
            return;
        }
    }
}
