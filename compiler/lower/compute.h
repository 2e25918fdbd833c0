/* Element-wise work: from values to terms, and back. */
#ifndef NPU_COMPILER_LOWER_COMPUTE_H
#define NPU_COMPILER_LOWER_COMPUTE_H

#include "compiler/lower/arithmetic.h"
#include "compiler/lower/fit.h"

/* The value's term, broadcast to `shape`, to build on. */
npu_term *npu_value_term(npu_lowering *l, npu_value *value, const npu_shape *shape);

/* Broadcasts both and applies a term kind. The result has a's type. */
npu_value *npu_value_binary(npu_lowering *l, int kind, npu_value *a, npu_value *b);

/* A value of a 64-bit type as a pair, if it is not yet one. */
npu_value *npu_words_widen(npu_lowering *l, npu_value *x);
/* The reverse, for work in 32 bits: a float64 is rounded, and an integer that does not fit stops
 * the run. npu_value_ints and npu_value_reals still give the exact elements. */
npu_value *npu_words_narrow(npu_lowering *l, npu_value *x);

#endif
