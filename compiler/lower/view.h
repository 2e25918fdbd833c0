/* The same expression through other strides, which is free. */
#ifndef NPU_COMPILER_LOWER_VIEW_H
#define NPU_COMPILER_LOWER_VIEW_H

#include "compiler/lower/value.h"

/* How the dimensions of a loop nest, or the axes of a new shape, move through a value. On each axis
 * the index is origin + the sum of step * i. A zeroed walk stays at the first element. */
typedef struct {
    int8_t axis[NPU_IR_MAX_DIMS];
    int64_t step[NPU_IR_MAX_DIMS];
    int64_t origin[NPU_MAX_RANK];
} npu_walk;

static inline void npu_walk_move(npu_walk *walk, int dim, int axis, int64_t step)
{
    walk->axis[dim] = (int8_t)axis;
    walk->step[dim] = step;
}

/* Dimension d moves along axis d. */
npu_walk npu_walk_identity(int rank);

/* Any strided view: transposed, sliced, reversed, repeated. The walk must stay inside the value. */
npu_value *npu_value_walk(npu_lowering *l, const npu_value *value, const npu_shape *shape,
                          const npu_walk *walk);
/* Axis d of the result is the value's order.axes[d]. */
npu_value *npu_value_transpose(npu_lowering *l, const npu_value *value, npu_order order);
npu_value *npu_value_slice(npu_lowering *l, const npu_value *value, int axis, int64_t start,
                           int64_t count);

/* A reshape, or NULL if strides cannot express it. */
npu_value *npu_value_restride(npu_lowering *l, const npu_value *value, const npu_shape *shape);
/* The layout nearest to the value's own in which they can. */
npu_order npu_order_for_reshape(npu_lowering *l, const npu_value *value, const npu_shape *shape);

#endif
