/* What a file of operators builds on, and the lowerings that such files share. */
#ifndef NPU_COMPILER_OPS_OPS_H
#define NPU_COMPILER_OPS_OPS_H

#include <inttypes.h>
#include <math.h>

#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/contract.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/pair_real.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/quantize.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"
#include "compiler/lower/words.h"
#include "compiler/ops/infer.h"
#include "compiler/ops/table.h"

/* Broadcasts up to three inputs and applies the row's `formula`. */
npu_lower_fn npu_lower_formula;
/* The same for exactly two, which before opset 7 may broadcast from an axis. */
npu_lower_fn npu_lower_binary;
/* Combines any number of inputs, from the left, by the row's `kinds`. */
npu_lower_fn npu_lower_arithmetic;

/* The first input, with the result's shape. */
npu_lower_fn npu_lower_reshape;

/* For a product of the first two inputs: check them, count its MACs, and give its result. */
void npu_infer_conv_as(npu_node *node, npu_dtype type);
void npu_infer_matmul_as(npu_node *node, npu_dtype type);
/* Throws unless input 2 is absent, or has an element for each channel of the result. */
void npu_need_bias(const npu_node *node);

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

/* In float32, over such axes. */
typedef struct {
    npu_value *mean, *centered, *variance;
} npu_moments;

npu_moments npu_ops_moments(npu_lowering *l, npu_value *x, unsigned axes);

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
