/* Tensors with an axis whose size depends on data. The value has the largest size that it can have,
 * and a count says how much of it is real. */
#ifndef NPU_COMPILER_LOWER_COUNTED_H
#define NPU_COMPILER_LOWER_COUNTED_H

#include "compiler/lower/value.h"

/* Keeps the term's new traps from firing past the count, where the elements mean nothing. */
void npu_counted_spare_tail(npu_lowering *l, npu_term *term, const npu_shape *shape);

#endif
