#include "compiler/lower/scatter.h"

#include "compiler/lower/memory.h"
#include "compiler/lower/step.h"
#include "compiler/lower/view.h"

void npu_step_scatter(npu_lowering *l, const npu_value *to, npu_value *indices, npu_value *updates,
                      int axis)
{
    const npu_shape *shape = &updates->shape;
    npu_ir_op op = {.kind = NPU_IR_SCATTER, .indexed_axis = axis, .input_count = 2};
    npu_walk in = npu_walk_identity(shape->rank), out = in;
    out.step[axis] = 0;
    for (int d = 0; d < shape->rank; d++)
        npu_step_dim(l, &op, shape->dims[d], NPU_IR_PARALLEL);
    indices = npu_value_broadcast(l, npu_value_materialize(l, indices), shape);
    npu_ir_access inputs[] = {
        npu_access_of(l, npu_value_materialize(l, updates)->term->view, shape, &in),
        npu_access_of(l, indices->term->view, shape, &in)};
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.output = npu_access_of(l, to->term->view, &to->shape, &out);
    npu_step_emit(l, &op);
}
