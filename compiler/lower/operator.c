#include "compiler/lower/operator.h"

#include "compiler/lower/reshape.h"

npu_shape npu_second_shape(const npu_node *node)
{
    const npu_shape *shape = npu_input_shape(node, 1);
    if (!npu_attr_int(node, "broadcast", 0) || !NPU_ATTR(node, "axis", INT) || !shape->rank)
        return *shape;
    return npu_shape_aligned(node->scope, *shape, npu_node_own_axis(node, 0),
                             npu_input_shape(node, 0)->rank);
}

npu_value *npu_second_operand(npu_lowering *l)
{
    npu_shape shape = npu_second_shape(l->node);
    npu_value *b = l->inputs[1];
    return shape.rank == b->shape.rank ? b : npu_value_reshape(l, b, &shape);
}

unsigned npu_reduced_axes(const npu_node *node)
{
    int rank = npu_input_shape(node, 0)->rank;
    unsigned axes = npu_node_axes(node, npu_node_ints(node, "axes", 1), rank);
    return axes || npu_attr_int(node, "noop_with_empty_axes", 0) ? axes : (1U << rank) - 1;
}

npu_ir_term_kind npu_operator_kind(const npu_lowering *l, npu_dtype type)
{
    return npu_kinds_for(l->node->row->with.kinds, type);
}

npu_ir_term_kind npu_kinds_for(npu_kinds kinds, npu_dtype type)
{
    return npu_dtype_is_float(type)             ? kinds.of_float
           : type == NPU_U32 || type == NPU_U64 ? kinds.of_unsigned
                                                : kinds.of_signed;
}
