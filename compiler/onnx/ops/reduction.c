/* Reductions over axes. */
#include "compiler/onnx/ops/ops.h"

typedef npu_value *reducer(npu_lowering *l, npu_value *x, unsigned axes);

/* Reads the axes and keepdims, which all the Reduce operators have. */
static npu_value *reduce_by(npu_lowering *l, reducer *reduce)
{
    npu_value *x = l->inputs[0];
    unsigned axes = npu_node_axes(l, npu_node_ints(l, "axes", 1), x->shape.rank);
    if (!axes && !npu_attr_int(l, "noop_with_empty_axes", 0))
        axes = (1U << x->shape.rank) - 1;
    npu_value *y = reduce(l, x, axes);
    npu_shape shape = npu_shape_without(&y->shape, npu_attr_int(l, "keepdims", 1) ? 0 : axes);
    return npu_value_reshape(l, y, &shape);
}

static npu_value *lower_reduce_mean(npu_lowering *l)
{
    return reduce_by(l, npu_ops_mean);
}

#define REDUCE_ATTRIBUTES "axes keepdims noop_with_empty_axes"

// clang-format off
const npu_operator npu_reduction_operators[] = {
    {"ReduceMean", lower_reduce_mean, {2, NPU_FLOATS | 1 << NPU_I32 | 1 << NPU_I64, 1},
     .attributes = REDUCE_ATTRIBUTES},
    {0},
};
// clang-format on
