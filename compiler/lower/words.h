/* Values whose term is a pair: int64, uint64, and float64 as its bits. Memory holds only their
 * words, each an int32 value. */
#ifndef NPU_COMPILER_LOWER_WORDS_H
#define NPU_COMPILER_LOWER_WORDS_H

#include "compiler/lower/pair.h"
#include "compiler/lower/value.h"

npu_value *npu_words_low(npu_lowering *l, const npu_value *x);
npu_value *npu_words_high(npu_lowering *l, const npu_value *x);
/* `high` may be NULL if the range is short. */
npu_value *npu_words_join(npu_lowering *l, npu_dtype type, const npu_value *low,
                          const npu_value *high, npu_bounds bounds);

/* For a constant of a 64-bit type. */
npu_value *npu_words_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant);
/* Fresh varying memory in the host's layout: one storage, row-major, each low word first. */
npu_value *npu_words_interleaved(npu_lowering *l, npu_dtype type, const npu_shape *shape);

/* A value of a 64-bit type as a pair, if it is not yet one. */
npu_value *npu_words_widen(npu_lowering *l, npu_value *x);
/* The reverse, for work in 32 bits: a float64 is rounded, and an integer that does not fit stops
 * the run. npu_value_ints and npu_value_reals still give the exact elements. */
npu_value *npu_words_narrow(npu_lowering *l, npu_value *x);

/* Sums and products (words_reduce.c) */

/* npu_value_reduce. The type says whether MIN and MAX are signed. */
npu_value *npu_words_reduce(npu_lowering *l, const npu_value *x, unsigned axes,
                            npu_ir_term_kind combine);

/* Gives wrapping sums of a word's elements, at most `taps` in each. */
typedef npu_value *npu_word_sum(npu_lowering *l, npu_value *word, const void *context);

/* The same sums in 64 bits. */
npu_value *npu_words_sum(npu_lowering *l, const npu_value *x, int64_t taps, npu_word_sum *sum,
                         const void *context);

/* As CumProd. */
npu_value *npu_words_running_product(npu_lowering *l, npu_value *x, int axis, bool exclusive,
                                     bool reverse);

#endif
