/* Constant folding. A folded storage is a lazy constant that runs its writers on the host. */
#ifndef NPU_COMPILER_ONNX_FOLD_H
#define NPU_COMPILER_ONNX_FOLD_H

#include "compiler/onnx/lowering.h"

/* For a storage that does not vary. */
npu_ir_constant *npu_fold_storage(npu_lowering *l, npu_storage *storage);

/* The same, if the import itself will read the elements. Throws if that is too much work. */
npu_ir_constant *npu_fold_for_reading(npu_lowering *l, npu_storage *storage);

/* Throws if computing the storage is too much work: a few bytes of a file can describe a constant
 * that takes hours. */
void npu_fold_allow_work(npu_lowering *l, npu_storage *storage);

/* Records how many lazy constants lie behind a new one. Computing one recurses, so at the end of a
 * long chain it is computed now. */
void npu_fold_limit_depth(npu_lowering *l, npu_storage *storage, int depth);

#endif
