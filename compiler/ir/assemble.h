/* Ops that each write a few bytes of every row of a graph output, as the parts of a concatenation
 * along its last axis do, would waste most of every request to external memory. They write a
 * temporary instead, which is then copied out whole. */
#ifndef NPU_COMPILER_IR_ASSEMBLE_H
#define NPU_COMPILER_IR_ASSEMBLE_H

#include "compiler/ir/ir.h"

void npu_ir_assemble_outputs(npu_scope *scope, npu_ir_graph *graph);

#endif
