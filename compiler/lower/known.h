/* The elements of values that are known when compiling. */
#ifndef NPU_COMPILER_LOWER_KNOWN_H
#define NPU_COMPILER_LOWER_KNOWN_H

#include "compiler/lower/value.h"

/* The elements in row-major order. The value must be known when compiling; `what` names
 * it for the message if it is not. */
const int64_t *npu_value_ints(npu_lowering *l, npu_value *value, const char *what);
const double *npu_value_reals(npu_lowering *l, npu_value *value, const char *what);

/* Those of a constant of any size, made only when asked for. They have the value's type, or 32 bits
 * of it where it is no pair. */
npu_ir_constant *npu_value_elements(npu_lowering *l, npu_value *value);

#endif
