/* The plain meaning of the IR, on the host. It serves constant folding, calibration and validation,
 * and never gives a run's outputs. */
#ifndef NPU_COMPILER_IR_INTERPRET_H
#define NPU_COMPILER_IR_INTERPRET_H

#include "compiler/ir/ir.h"

/* Runs a verified op, which need not be in the graph. `data` has an entry for each of the graph's
 * buffers: its elements, of the buffer's type, at any alignment. Where the op uses a NULL entry, a
 * constant buffer gives its constant's bytes, and any other gets zeroed memory from the scope,
 * which is left in `data`. A trap throws NPU_ERR_FAULT. */
/* Returns the op that comes next. */
const npu_ir_op *npu_ir_interpret_op(npu_scope *scope, const npu_ir_graph *graph,
                                     const npu_ir_op *op, void **data);

/* Runs every op of a verified graph. Set the inputs' entries before, and read any entry after. */
void npu_ir_interpret(npu_scope *scope, const npu_ir_graph *graph, void **data);

#endif
