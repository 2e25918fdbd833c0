/* Filling fresh memory from values. */
#ifndef NPU_COMPILER_LOWER_STORE_H
#define NPU_COMPILER_LOWER_STORE_H

#include "compiler/lower/value.h"

/* `to` is a view of fresh memory, with the shape of `from`. */
void npu_value_store(npu_lowering *l, const npu_value *to, const npu_value *from);

npu_value *npu_value_concat(npu_lowering *l, npu_value *const *parts, int count, int axis);

/* Fresh varying memory in the host's layout: one storage, row-major, each low word first. */
npu_value *npu_words_interleaved(npu_lowering *l, npu_dtype type, const npu_shape *shape);

#endif
