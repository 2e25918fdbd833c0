/* Adding, removing, merging and moving axes. */
#ifndef NPU_COMPILER_OPS_KIT_AXES_H
#define NPU_COMPILER_OPS_KIT_AXES_H

#include "compiler/lower/operator.h"

/* With a new axis of size 1 before `axis`, and without the axes of size 1 whose bits are set. */
npu_value *npu_ops_unsqueeze(npu_lowering *l, npu_value *x, int axis);
npu_value *npu_ops_squeeze(npu_lowering *l, npu_value *x, unsigned axes);
/* Reversed along the axes whose bits are set. */
npu_value *npu_ops_flip(npu_lowering *l, const npu_value *x, unsigned axes);
/* With axis `from` at `to`, and the others in their order. */
npu_value *npu_ops_move_axis(npu_lowering *l, const npu_value *x, int from, int to);

/* In fresh memory, row-major. */
npu_value *npu_ops_copy(npu_lowering *l, const npu_value *x);

/* With the axes [first, end) as one. */
npu_value *npu_ops_merge_axes(npu_lowering *l, npu_value *x, int first, int end);

/* The first input, with the result's shape. */
npu_lower_fn npu_lower_reshape;

#endif
