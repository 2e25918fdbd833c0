/* Constant folding. A folded storage is a lazy constant that runs its writers on the host. */
#ifndef NPU_COMPILER_LOWER_FOLD_H
#define NPU_COMPILER_LOWER_FOLD_H

#include "compiler/lower/lowering.h"

/* For a storage that does not vary. */
npu_ir_constant *npu_fold_storage(npu_lowering *l, npu_storage *storage);

/* The same, if the compiler itself will read the elements. Throws if that is too much work. */
npu_ir_constant *npu_fold_for_reading(npu_lowering *l, npu_storage *storage);

/* Records how many lazy constants lie behind a new one. Computing one recurses, so at the end of a
 * long chain it is computed now. */
void npu_fold_limit_depth(npu_lowering *l, npu_storage *storage, int depth);

#endif
