/* Elements on the host, where 64-bit integers are exact. Bytes may have any alignment. */
#ifndef NPU_COMPILER_ONNX_HOST_H
#define NPU_COMPILER_ONNX_HOST_H

#include "compiler/ir/ir.h"

/* A float is truncated, and saturates. */
int64_t npu_host_int(npu_dtype type, const void *bytes, int64_t index);
/* For an integer type, which keeps the low bits. */
void npu_host_set_int(npu_dtype type, void *bytes, int64_t index, int64_t value);

/* Runs a MAP, a sum or a product with integers of 64 bits. Does nothing and returns false for an op
 * that has padding or float arithmetic, or is of another kind. Also false if a division traps,
 * which the interpreter then reports. */
bool npu_host_map(const npu_ir_op *op, const npu_ir_buffer *buffers, void *const *data);

#endif
