/* How a control-core kernel takes its arguments: RISC-V's ilp32f. */
#ifndef NPU_COMPILER_IR_CONVENTION_H
#define NPU_COMPILER_IR_CONVENTION_H

#include "compiler/ir/call.h"
#include "object/signature.h"

/* A copy whose parameters are whole words of a block of fa0 to fa7, a0 to a7 and the stack. */
const npu_signature *npu_ir_place_arguments(npu_scope *scope, const npu_signature *kernel);

#endif
