/* Reductions of any type. Those in 64 bits are made of the device's reductions of words. */
#ifndef NPU_COMPILER_LOWER_REDUCE_H
#define NPU_COMPILER_LOWER_REDUCE_H

#include "compiler/lower/reduce_step.h"

/* Over the axes whose bits are set, which stay with size 1. The value's expression is fused in.
 * The type of a pair says whether MIN and MAX are signed. */
npu_value *npu_value_reduce(npu_lowering *l, const npu_value *x, unsigned axes,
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
