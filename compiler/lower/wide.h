/* How a node takes operands of 64 bits, on a device of 32. */
#ifndef NPU_COMPILER_LOWER_WIDE_H
#define NPU_COMPILER_LOWER_WIDE_H

#include "compiler/lower/lowering.h"

/* Calls the current node's lowering, and returns its first output. An operator that computes on
 * integers is given pairs, and one that only moves elements is lowered for each word. Any other is
 * given 32 bits, and the run stops there if an integer does not fit them. Float64 arithmetic is
 * folded, or else refused unless the options narrow it. */
npu_value *npu_wide_lower(npu_lowering *l);

/* Throws unless the options let the current node round float64 to float32. */
void npu_wide_allow_narrowing(npu_lowering *l);

/* Memory for a graph input, or for an output that will hold `written`. It is the newest storage.
 * One of a 64-bit type has 32 bits only where those lose nothing, or the options ask for it. */
npu_value *npu_wide_port(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                         const npu_value *written);

#endif
