/* A long function of one byte has only 256 results. The device computes those once, and looks up
 * the rest. The outputs do not change. */
#ifndef NPU_COMPILER_IR_TABULATE_H
#define NPU_COMPILER_IR_TABULATE_H

#include "compiler/ir/ir.h"

void npu_ir_tabulate(npu_scope *scope, npu_ir_graph *graph);

#endif
