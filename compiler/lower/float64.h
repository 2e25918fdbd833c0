/* Float64 operators on constants. The IR has no float64 terms, so they are computed here, at once.
 */
#ifndef NPU_COMPILER_LOWER_FLOAT64_H
#define NPU_COMPILER_LOWER_FLOAT64_H

#include "compiler/lower/value.h"

/* The result of the current node, whose inputs are all constants. NULL for an operator that has no
 * float64 form. */
npu_value *npu_float64_fold(npu_lowering *l);

/* A constant of any type as float64. */
npu_value *npu_float64_of(npu_lowering *l, npu_value *x);

#endif
