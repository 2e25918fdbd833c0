/* The device has no 64-bit types, and holds their values in 32 bits. */
#ifndef NPU_COMPILER_ONNX_NARROW_H
#define NPU_COMPILER_ONNX_NARROW_H

#include "compiler/ir/constant.h"
#include "compiler/ir/ir.h"

/* The type that the device uses for a type. */
npu_dtype npu_narrow_type(npu_dtype type);

/* Throws for an integer that does not fit. */
void npu_narrow_elements(npu_scope *scope, void *to, const void *from, const npu_ir_buffer *wide);

/* The constant in its device type. An integer that does not fit is refused when it is computed. */
npu_ir_constant *npu_narrow_constant(npu_scope *scope, npu_ir_constant *constant, const char *name);

#endif
