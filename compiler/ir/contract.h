/* The interpreter's convolutions and matrix products. */
#ifndef NPU_COMPILER_IR_CONTRACT_H
#define NPU_COMPILER_IR_CONTRACT_H

#include "compiler/ir/strip.h"

npu_status npu_ir_interpret_contraction(npu_ir_frame *frame, npu_error *err);

#endif
