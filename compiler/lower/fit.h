/* Keeping an expression small enough for one op. */
#ifndef NPU_COMPILER_LOWER_FIT_H
#define NPU_COMPILER_LOWER_FIT_H

#include "compiler/lower/value.h"

/* npu_value_materialize_as, for a value that is no pair. */
npu_value *npu_value_spill(npu_lowering *l, npu_value *value, npu_order order);

/* `term` must suit `shape`, and be a float if and only if the type is. An integer must be in the
 * type's range: see npu_term_wrap. An expression too large for one op is split. */
npu_value *npu_value_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term);

#endif
