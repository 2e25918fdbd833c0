/* Positions, and reading and ordering by them. */
#ifndef NPU_COMPILER_OPS_INDEX_H
#define NPU_COMPILER_OPS_INDEX_H

#include "compiler/ops/formula.h"

/* With a new axis of size 1 before `axis`, and without the axes of size 1 whose bits are set. */
npu_value *npu_ops_unsqueeze(npu_lowering *l, npu_value *x, int axis);
npu_value *npu_ops_squeeze(npu_lowering *l, npu_value *x, unsigned axes);
/* Reversed along the axes whose bits are set. */
npu_value *npu_ops_flip(npu_lowering *l, const npu_value *x, unsigned axes);
/* With axis `from` at `to`, and the others in their order. */
npu_value *npu_ops_move_axis(npu_lowering *l, const npu_value *x, int from, int to);

/* Whether anything that it reads has a stride along the axis; with `backwards`, a negative one. */
bool npu_ops_moves_along(npu_lowering *l, const npu_value *x, int axis, bool backwards);

/* In fresh memory, row-major. */
npu_value *npu_ops_copy(npu_lowering *l, const npu_value *x);

/* With the axes [first, end) as one. */
npu_value *npu_ops_merge_axes(npu_lowering *l, npu_value *x, int first, int end);

/* npu_value_slide along one axis. */
npu_value *npu_ops_slide_along(npu_lowering *l, npu_value *x, int axis,
                               struct npu_window_axis along, npu_ir_term_kind combine, double pad);

/* Adds `size` to the negative ones, and gives int32. */
npu_value *npu_ops_from_end(npu_lowering *l, npu_value *indices, int64_t size);
/* ONNX's indices into an axis of `size` as int32, with negative ones counted from the end. One that
 * is out of range throws if it is a constant, and otherwise traps. */
npu_value *npu_ops_indices(npu_lowering *l, npu_value *indices, int64_t size);
/* The same, for an operator that allows no negative ones. */
npu_value *npu_ops_indices_from_start(npu_lowering *l, npu_value *indices, int64_t size);
/* The integer x, which traps unless it is 0 to `most`. `what` names it: "sequence length". */
npu_term *npu_term_at_most(npu_lowering *l, npu_term *x, int64_t most, const char *what);

/* As ONNX's Gather and GatherElements, for int32 indices. One outside [0, size) reads 0. */
npu_value *npu_ops_gather(npu_lowering *l, npu_value *data, npu_value *indices, int axis);
npu_value *npu_ops_gather_elements(npu_lowering *l, npu_value *data, npu_value *indices, int axis);

/* As ScatterElements, for int32 indices that broadcast to the updates. One outside writes nothing.
 */
npu_value *npu_ops_scatter(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                           int axis);

/* As CumSum, for a sum or product of a type of at least 32 bits. */
npu_value *npu_ops_running(npu_lowering *l, npu_value *x, int axis, npu_ir_term_kind combine,
                           bool exclusive, bool reverse);

/* For GatherElements and ScatterElements: throws unless input 1 holds indices that have the data's
 * rank, and are no larger off the node's axis. */
void npu_need_element_indices(const npu_node *node);

/* For GatherND and ScatterND: checks input 1, and gives the shape of what its tuples pick. */
npu_shape npu_picked_shape(const npu_node *node, int first);

/* For GatherND and ScatterND: the last axis of `indices` holds positions in the axes of `data` from
 * `first`. Gives one int32 for each tuple, into those axes flattened. */
npu_value *npu_ops_flat_indices(npu_lowering *l, const npu_shape *data, int first,
                                npu_value *indices);

/* The maximum or minimum of any type, over the axes whose bits are set, which stay with size 1. */
npu_value *npu_ops_extreme(npu_lowering *l, npu_value *x, unsigned axes, bool largest);
/* The int32 position of the first or last such element along an axis, which stays with size 1. */
npu_value *npu_ops_extreme_position(npu_lowering *l, npu_value *x, int axis, bool largest,
                                    bool last);

/* x less the logarithm of the sum of its exponentials over the axes, in float32. */
npu_value *npu_ops_log_softmax(npu_lowering *l, npu_value *x, unsigned axes);

#endif
