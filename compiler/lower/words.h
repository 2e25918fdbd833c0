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

#endif
