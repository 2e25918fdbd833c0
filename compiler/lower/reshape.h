/* Reshapes. They copy only what strides cannot express. */
#ifndef NPU_COMPILER_LOWER_RESHAPE_H
#define NPU_COMPILER_LOWER_RESHAPE_H

#include "compiler/lower/value.h"

npu_value *npu_value_reshape(npu_lowering *l, npu_value *value, const npu_shape *shape);
/* Gives it trailing axes of size 1, so that its first falls on `axis` of a tensor of that rank. */
npu_value *npu_value_align(npu_lowering *l, npu_value *value, int axis, int rank);

#endif
