/* Questions about where an op's access goes. The op is verified, unless a function says less. */
#ifndef NPU_COMPILER_IR_ACCESS_H
#define NPU_COMPILER_IR_ACCESS_H

#include "compiler/ir/ir.h"

/* Inclusive. */
typedef struct {
    int64_t low, high;
} npu_ir_range;

bool npu_ir_moves(const npu_ir_op *op, const npu_ir_access *access, int dim);

/* The indices that the loop nest gives an axis, inside the tensor or not. False on overflow, which
 * only an unverified op can cause. */
bool npu_ir_index_range(npu_ir_range *range, const npu_ir_op *op, const npu_ir_access *access,
                        int axis);

/* Whether those indices all lie inside the tensor. */
bool npu_ir_stays_inside(const npu_ir_op *op, const npu_ir_access *access, int axis);

/* Elements from one index of a dimension to the next. */
int64_t npu_ir_stride(const npu_ir_access *access, int dim);

/* Takes out of the mask `dims` those that continue a contiguous run, one after another, and returns
 * its new length. That and the strides have one unit. */
int64_t npu_ir_take_run(unsigned *dims, const int64_t *extents, const int64_t *strides,
                        int64_t run);

/* The axis of the access that a gather or scatter indexes, or NPU_IR_NONE. */
int npu_ir_indexed_axis(const npu_ir_op *op, const npu_ir_access *access);

/* Whether an element is found that both accesses may reach. The search is bounded, and may miss one
 * in an intricate pattern. */
bool npu_ir_find_overlap(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b);

/* The type of a port's elements as they lie in its buffer. */
npu_dtype npu_ir_port_type(const npu_ir_graph *graph, const npu_ir_port *port);

/* Whether a dimension is never cut: one of a contraction's atom, or the row of an op with stages.
 */
static inline bool npu_ir_is_in_atom(const npu_ir_op *op, int d)
{
    if (op->stages)
        return d == op->rank - 1;
    return op->kind == NPU_IR_CONTRACT && d >= op->rank - op->contraction.atom_dims;
}

/* By buffer: the last region that reads it, which for an output is one past the last. */
const int32_t *npu_ir_last_readers(npu_scope *scope, const npu_ir_graph *graph);

#endif
