/* The geometry that convolutions and pools share. */
#ifndef NPU_COMPILER_OPS_KIT_WINDOW_H
#define NPU_COMPILER_OPS_KIT_WINDOW_H

#include "compiler/lower/operator.h"
#include "compiler/lower/reduce_step.h"

#define NPU_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* Reads strides, dilations, pads, auto_pad and ceil_mode, for the axes after the first two. */
npu_window npu_ops_window(const npu_node *node, const npu_shape *input, npu_ints kernel);
/* The same for a window that spreads each input over the outputs. Its pads crop the result. */
npu_window npu_ops_transposed_window(const npu_node *node, const npu_shape *input, npu_ints kernel);
/* A convolution's kernel, from its weight, which 'kernel_shape' must agree with. */
npu_ints npu_ops_kernel(const npu_node *node);
/* The input's shape, with the window's outputs along its axes. */
npu_shape npu_window_shape(const npu_window *window, const npu_shape *input);

#endif
