#include "compiler/lower/reduce_step.h"

#include <math.h>

#include "compiler/ir/term.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/step.h"

static double identity_of(npu_ir_term_kind combine, npu_dtype type)
{
    switch (combine) {
    case NPU_IR_MUL:
    case NPU_IR_FMUL: return 1;
    case NPU_IR_MIN: return (double)npu_min(npu_dtype_max(type), INT32_MAX);
    case NPU_IR_MAX: return (double)npu_max(npu_dtype_min(type), INT32_MIN);
    case NPU_IR_FMIN:
    case NPU_IR_FMINM: return INFINITY;
    case NPU_IR_FMAX:
    case NPU_IR_FMAXM: return -INFINITY;
    default: return 0;
    }
}

static npu_value *emit_reduction(npu_lowering *l, npu_ir_op *op, const npu_value *x,
                                 const npu_shape *shape, const npu_walk *out_walk)
{
    bool is_float = npu_ir_term_info(op->combine)->gives_float;
    bool picks = op->combine == NPU_IR_MIN || op->combine == NPU_IR_MAX;
    npu_dtype type = is_float                                 ? NPU_F32
                     : picks || npu_dtype_bytes(x->type) >= 4 ? x->type
                                                              : NPU_I32;
    npu_value *out = npu_value_new(l, type, shape, npu_order_of(l, x));
    npu_ir_term reduced = {.kind = is_float ? NPU_IR_FREDUCED : NPU_IR_REDUCED};
    op->kind = NPU_IR_REDUCE;
    op->output = npu_access_of(l, out->term->view, shape, out_walk);
    op->result = (npu_ir_expr){npu_copy(l->scope, &reduced, 1, sizeof reduced), 1};
    if (!npu_step_emit(l, op))
        return npu_value_broadcast(
            l, npu_value_scalar(l, x->type, identity_of(op->combine, x->type)), shape);
    out->type = x->type;
    return out;
}

npu_value *npu_reduce_word(npu_lowering *l, const npu_value *x, unsigned axes,
                           npu_ir_term_kind combine)
{
    npu_ir_op op = {.combine = combine};
    npu_shape shape = x->shape;
    npu_walk in = npu_walk_identity(shape.rank), out = in;
    for (int d = 0; d < shape.rank; d++) {
        bool reduced = axes >> d & 1;
        npu_step_dim(l, &op, shape.dims[d], reduced ? NPU_IR_REDUCED_DIM : NPU_IR_PARALLEL);
        if (reduced) {
            shape.dims[d] = 1;
            out.step[d] = 0;
        }
    }
    op.element = npu_step_read(l, &op, x, &in);
    return emit_reduction(l, &op, x, &shape, &out);
}

/* Gives the op its loops, and turns the input's shape into the result's. Returns the input's walk.
 */
static npu_walk window_loops(npu_lowering *l, npu_ir_op *op, npu_shape *shape,
                             const npu_window *window)
{
    npu_walk in = npu_walk_identity(shape->rank);
    for (int d = window->first; d < shape->rank; d++)
        shape->dims[d] = window->axes[d].outputs;
    for (int d = 0; d < shape->rank; d++)
        npu_step_dim(l, op, shape->dims[d], NPU_IR_PARALLEL);
    for (int d = window->first; d < shape->rank; d++) {
        const struct npu_window_axis *axis = &window->axes[d];
        in.step[d] = axis->stride;
        in.origin[d] = -axis->pad_before;
        npu_walk_move(&in, npu_step_dim(l, op, axis->kernel, NPU_IR_REDUCED_DIM), d,
                      axis->dilation);
    }
    return in;
}

npu_value *npu_value_slide(npu_lowering *l, npu_value *x, const npu_window *window,
                           npu_ir_term_kind combine, double pad)
{
    npu_ir_op op = {.combine = combine};
    npu_shape shape = x->shape;
    npu_walk in = window_loops(l, &op, &shape, window), out = npu_walk_identity(shape.rank);
    op.element = npu_step_read(l, &op, npu_value_materialize(l, x), &in);
    op.inputs[0].pad = npu_step_pad_bits(x->type, pad);
    return emit_reduction(l, &op, x, &shape, &out);
}

npu_value *npu_value_slide_find(npu_lowering *l, const npu_value *x, const npu_window *window,
                                const npu_value *wanted, const npu_value *labels)
{
    static const npu_ir_term LABEL_IF_EQUAL[] = {
        {NPU_IR_FLOAD, .value = 0},         {NPU_IR_FLOAD, .value = 1},
        {NPU_IR_FEQ, .operands = {0, 1}},   {NPU_IR_FEQ, .operands = {0, 0}},
        {NPU_IR_XOR, .operands = {2, 3}},   {NPU_IR_LOAD, .value = 2},
        {NPU_IR_CONST, .value = INT32_MAX}, {NPU_IR_SELECT, .operands = {6, 5, 4}},
    };
    npu_ir_op op = {.combine = NPU_IR_MIN, .input_count = 3};
    npu_shape shape = x->shape;
    npu_walk in = window_loops(l, &op, &shape, window), out = npu_walk_identity(shape.rank);
    npu_ir_access inputs[] = {npu_access_of(l, x->term->view, &x->shape, &in),
                              npu_access_of(l, wanted->term->view, &shape, &out),
                              npu_access_of(l, labels->term->view, &x->shape, &in)};
    inputs[2].pad = INT32_MAX;
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.element = (npu_ir_expr){npu_copy(l->scope, LABEL_IF_EQUAL, 1, sizeof LABEL_IF_EQUAL),
                               NPU_COUNT(LABEL_IF_EQUAL)};
    return emit_reduction(l, &op, labels, &shape, &out);
}
