/* Sums of a feature map's codes as products with ones, since a MAC step adds many at once. */
#ifndef NPU_COMPILER_OPS_KIT_CODE_SUMS_H
#define NPU_COMPILER_OPS_KIT_CODE_SUMS_H

#include "compiler/lower/reduce_step.h"

/* Both give NULL unless the codes are bytes, of an image with its channels last, and enough. */

/* The sum in each window of the dequantized `x`. */
npu_value *npu_sum_windows(npu_lowering *l, npu_value *x, const npu_window *window);

/* The int32 sums of the codes along the last axis, which stays with size 1. */
npu_value *npu_sum_rows(npu_lowering *l, npu_value *codes);

#endif
