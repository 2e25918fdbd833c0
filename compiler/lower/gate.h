/* A feature map's codes times a number for each channel, as in a squeeze-and-excitation block.
 * Lanes would take five instructions for an element. A product with an identity matrix takes two
 * steps, since `requant` has a scale for each column. */
#ifndef NPU_COMPILER_LOWER_GATE_H
#define NPU_COMPILER_LOWER_GATE_H

#include "compiler/lower/value.h"

/* The codes of x / step + zero, or NULL if `x` is no such product, or too small to gain. */
npu_value *npu_quantize_gated(npu_lowering *l, const npu_value *x, double step, npu_dtype type,
                              int32_t zero);

#endif
