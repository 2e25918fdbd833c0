/* The IR as text for people to read. */
#ifndef NPU_COMPILER_IR_PRINT_H
#define NPU_COMPILER_IR_PRINT_H

#include "compiler/ir/ir.h"

/* Of a verified graph. Names are quoted and escaped, so the text is safe for a terminal. */
const char *npu_ir_print(npu_scope *scope, const npu_ir_graph *graph);

#endif
