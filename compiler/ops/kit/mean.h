/* Sums and means, which work on codes where they can. */
#ifndef NPU_COMPILER_OPS_KIT_MEAN_H
#define NPU_COMPILER_OPS_KIT_MEAN_H

#include "compiler/lower/operator.h"
#include "compiler/lower/reduce_step.h"

/* Over the axes whose bits are set, which stay with size 1. */
npu_value *npu_ops_mean(npu_lowering *l, npu_value *x, unsigned axes);

/* In float32, over such axes. */
typedef struct {
    npu_value *mean, *centered, *variance;
    double unit; /* of `centered`, which saves codes a product for each element */
} npu_moments;

npu_moments npu_ops_moments(npu_lowering *l, npu_value *x, unsigned axes);

/* Over a window if there is one, and else over the axes whose bits are set. */
npu_value *npu_ops_combine(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                           npu_ir_term_kind kind, double pad);

/* Of `taps` elements each. Codes are summed as they are, and dequantized once. */
npu_value *npu_ops_sum(npu_lowering *l, npu_value *x, const npu_window *window, unsigned axes,
                       double taps);

npu_value *npu_ops_shared_float(npu_lowering *l, npu_value *x);

#endif
