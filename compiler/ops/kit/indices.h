/* Checking ONNX's indices, and making them int32. */
#ifndef NPU_COMPILER_OPS_KIT_INDICES_H
#define NPU_COMPILER_OPS_KIT_INDICES_H

#include "compiler/lower/operator.h"

/* Adds `size` to the negative ones, and gives int32. */
npu_value *npu_ops_from_end(npu_lowering *l, npu_value *indices, int64_t size);
/* ONNX's indices into an axis of `size` as int32, with negative ones counted from the end. One that
 * is out of range throws if it is a constant, and otherwise traps. */
npu_value *npu_ops_indices(npu_lowering *l, npu_value *indices, int64_t size);
/* The same, for an operator that allows no negative ones. */
npu_value *npu_ops_indices_from_start(npu_lowering *l, npu_value *indices, int64_t size);
/* The integer x, which traps unless it is 0 to `most`. `what` names it: "sequence length". */
npu_term *npu_term_at_most(npu_lowering *l, npu_term *x, int64_t most, const char *what);

/* For GatherElements and ScatterElements: throws unless input 1 holds indices that have the data's
 * rank, and are no larger off the node's axis. */
void npu_need_element_indices(const npu_node *node);

/* For GatherND and ScatterND: checks input 1, and gives the shape of what its tuples pick. */
npu_shape npu_picked_shape(const npu_node *node, int first);

/* For GatherND and ScatterND: the last axis of `indices` holds positions in the axes of `data` from
 * `first`. Gives one int32 for each tuple, into those axes flattened. */
npu_value *npu_ops_flat_indices(npu_lowering *l, const npu_shape *data, int first,
                                npu_value *indices);

/* NULL unless they are constants, few enough to read. */
const int64_t *npu_known_indices(npu_lowering *l, npu_value *indices, int64_t least, int64_t size);

#endif
