/* Loops and branches. A BEGIN and its END have no dimensions, the same `passes`, and the same
 * output: one int32, which in a loop counts the passes from 0. Each may have a condition, which is
 * one bool or int32 as its input. If the BEGIN's fails, the body is skipped. The END starts another
 * pass, unless its own fails or there have been `passes`. Bodies nest.
 *
 * A buffer that a pass reads before it writes it must have been written before the BEGIN.
 *
 * A routed loop has `choices`, such as the experts of a layer. Its condition is an int32, which
 * holds if it is one of them, and is then the pass's choice. The BEGIN's input has that value until
 * the pass's last contraction, whose constants it moves by their `choice_stride`. No other body is
 * inside. A timing-only run computes no choice, and takes them in turn for `even_passes`. */
#ifndef NPU_COMPILER_IR_BODY_H
#define NPU_COMPILER_IR_BODY_H

#include "compiler/ir/ir.h"

static inline bool npu_ir_is_control(const npu_ir_op *op)
{
    return op->kind == NPU_IR_BEGIN || op->kind == NPU_IR_END;
}

/* Of a BEGIN or an END. A branch is a body of one pass. */
static inline bool npu_ir_is_loop(const npu_ir_op *op)
{
    return npu_ir_is_control(op) && op->passes != 1;
}

/* The BEGIN of the routed loop that an op is in, or NULL. */
const npu_ir_op *npu_ir_router(const npu_ir_graph *graph, const npu_ir_op *op);

/* Whether such a loop begins in the op's region. */
bool npu_ir_region_routes(const npu_ir_graph *graph, const npu_ir_op *op);

/* The END of a BEGIN, or the reverse. */
const npu_ir_op *npu_ir_partner(const npu_ir_op *op);

/* Throws unless the bodies nest. */
void npu_ir_check_bodies(npu_scope *scope, const npu_ir_graph *graph);

/* Marks the regions whose work depends on data. Gives the others the MACs of all their passes. */
void npu_ir_count_passes(npu_scope *scope, npu_region_info *regions, const npu_ir_graph *graph);

#endif
