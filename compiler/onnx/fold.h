/* Constant folding. A folded storage is a lazy constant that runs its writers on the host. */
#ifndef NPU_COMPILER_ONNX_FOLD_H
#define NPU_COMPILER_ONNX_FOLD_H

#include "compiler/onnx/lowering.h"

/* For a storage that does not vary. */
npu_ir_constant *npu_fold_storage(npu_lowering *l, npu_storage *storage);

/* The same, if the import itself will read the elements. Throws if that is too much work. */
npu_ir_constant *npu_fold_for_reading(npu_lowering *l, npu_storage *storage);

/* Records how many lazy constants lie behind a new one. Computing one recurses, so at the end of a
 * long chain it is computed now. */
void npu_fold_limit_depth(npu_lowering *l, npu_storage *storage, int depth);

/* The type that the device uses for a type. */
npu_dtype npu_fold_device_type(npu_dtype type);

/* The constant in its device type. An integer that does not fit is refused when it is computed. */
npu_ir_constant *npu_fold_narrow(npu_scope *scope, npu_ir_constant *constant, const char *name);

/* For the finished graph: throws if the device reads a fixed input that it cannot hold. */
void npu_fold_check_fixed_inputs(npu_lowering *l);

/* Checks an op on storages against the IR's rules and limits. */
void npu_fold_verify(npu_lowering *l, const npu_ir_op *op);

#endif
