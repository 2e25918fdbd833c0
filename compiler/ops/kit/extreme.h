/* Maxima and minima, and what rests on them. */
#ifndef NPU_COMPILER_OPS_KIT_EXTREME_H
#define NPU_COMPILER_OPS_KIT_EXTREME_H

#include "compiler/lower/operator.h"

/* The maximum or minimum of any type, over the axes whose bits are set, which stay with size 1. */
npu_value *npu_ops_extreme(npu_lowering *l, npu_value *x, unsigned axes, bool largest);
/* The int32 position of the first or last such element along an axis, which stays with size 1. */
npu_value *npu_ops_extreme_position(npu_lowering *l, npu_value *x, int axis, bool largest,
                                    bool last);

/* x less the logarithm of the sum of its exponentials over the axes, in float32. */
npu_value *npu_ops_log_softmax(npu_lowering *l, npu_value *x, unsigned axes);

/* Wide enough for a sum or a product. */
npu_value *npu_ops_widen(npu_lowering *l, npu_value *x);

#endif
