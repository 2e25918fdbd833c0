/* The options that convolutions and pools share. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_WINDOW_H
#define NPU_COMPILER_FRONTEND_TFLITE_WINDOW_H

#include "compiler/frontend/tflite/operator.h"

typedef struct {
    bool is_same; /* it pads so that only the stride shrinks the result */
    npu_shape strides, dilations;
} npu_tflite_window;

/* The padding is the first field, and the strides follow it. `dilations` is their first field, or
 * 0 if there are none. */
npu_tflite_window npu_tflite_read_window(const npu_tflite_op *op, int axes, int dilations);

/* Fields from `first` on, in the order of the axes. */
npu_shape npu_tflite_window_sizes(const npu_tflite_op *op, int axes, int first, int64_t fallback);

/* Makes it attributes of the latest node. */
void npu_tflite_set_window(npu_tflite_op *op, const npu_tflite_window *window);

#endif
