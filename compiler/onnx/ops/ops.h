/* What a file of operators builds on, and the lowerings that such files share. */
#ifndef NPU_COMPILER_ONNX_OPS_OPS_H
#define NPU_COMPILER_ONNX_OPS_OPS_H

#include <inttypes.h>
#include <math.h>

#include "compiler/onnx/contract.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/quantize.h"
#include "compiler/onnx/step.h"
#include "compiler/onnx/tensor.h"
#include "compiler/onnx/words.h"

/* Broadcasts up to three inputs and applies the row's `formula`. */
npu_lower_fn npu_lower_formula;
/* The same for exactly two, which before opset 7 may broadcast from an axis. */
npu_lower_fn npu_lower_binary;
/* That second input. */
npu_value *npu_ops_second_operand(npu_lowering *l);
/* A Reduce operator's axes, as bits. */
unsigned npu_ops_reduced_axes(npu_lowering *l);
/* Combines any number of inputs, from the left, by the row's `kinds`. */
npu_lower_fn npu_lower_arithmetic;

npu_lower_fn npu_lower_qlinear_average_pool, npu_lower_global_average_pool,
    npu_lower_qlinear_softmax;

/* With the current node's attributes. `bias` and `c` may be NULL. */
npu_value *npu_ops_conv(npu_lowering *l, npu_value *x, npu_value *weights, npu_value *bias);
npu_value *npu_ops_gemm(npu_lowering *l, npu_value *a, npu_value *b, npu_value *c);
/* One for each channel, or NULL. */
npu_value *npu_ops_add_bias(npu_lowering *l, npu_value *y, npu_value *bias);
/* As numpy's. */
npu_value *npu_ops_matmul(npu_lowering *l, npu_value *a, npu_value *b);

/* The loops of those products, not yet emitted. A vector counts as a matrix, until the last takes
 * its added axis from the result again. */
npu_contraction npu_ops_conv_loops(npu_lowering *l, npu_value *x, npu_value *weights);
npu_contraction npu_ops_matmul_loops(npu_lowering *l, npu_value *a, npu_value *b);
npu_value *npu_ops_matmul_result(npu_lowering *l, npu_value *y, const npu_value *a,
                                 const npu_value *b);

/* Over the axes whose bits are set, which stay with size 1. */
npu_value *npu_ops_mean(npu_lowering *l, npu_value *x, unsigned axes);

#define NPU_WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* Reads strides, dilations, pads, auto_pad and ceil_mode, for the axes after the first two. */
npu_window npu_ops_window(npu_lowering *l, const npu_shape *input, npu_ints kernel);
/* The same for a window that spreads each input over the outputs. Its pads crop the result. */
npu_window npu_ops_transposed_window(npu_lowering *l, const npu_shape *input, npu_ints kernel);
/* A convolution's kernel, from its weight, which 'kernel_shape' must agree with. */
npu_ints npu_ops_kernel(npu_lowering *l, const npu_value *weights);

#endif
