/* Quantizing divides by a scale, which holds a PE for 8 cycles. One or two products give the same
 * codes for most scales. They take the division's place where that is proved for every float. */
#ifndef NPU_COMPILER_IR_RECIPROCAL_H
#define NPU_COMPILER_IR_RECIPROCAL_H

#include "compiler/ir/ir.h"

void npu_ir_use_reciprocals(npu_scope *scope, npu_ir_graph *graph);

#endif
