/* A function of one byte has only 256 results. They become a constant table, which equal functions
 * share, and the device looks them up. One that changes no byte becomes a copy. */
#ifndef NPU_COMPILER_IR_TABULATE_H
#define NPU_COMPILER_IR_TABULATE_H

#include "compiler/ir/ir.h"

void npu_ir_tabulate(npu_scope *scope, npu_ir_graph *graph);

#endif
