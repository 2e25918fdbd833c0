#include "compiler/lower/step.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "compiler/graph/limits.h"
#include "compiler/ir/term.h"
#include "compiler/lower/access.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/recipe.h"
#include "compiler/lower/words.h"

/* Larger work on constants is left to the device. */
enum { MAX_FOLDED_POINTS = 1 << 30 };

int npu_step_dim(npu_lowering *l, npu_ir_op *op, int64_t extent, npu_ir_role role)
{
    if (op->rank == NPU_IR_MAX_DIMS)
        NPU_UNSUPPORTED(l, "it needs more than %d nested loops", NPU_IR_MAX_DIMS);
    op->extent[op->rank] = extent;
    op->role[op->rank] = (uint8_t)role;
    return op->rank++;
}

npu_ir_access npu_step_access(npu_lowering *l, const npu_view *view, const npu_shape *shape,
                              const npu_walk *walk)
{
    npu_ir_access access = {.buffer = view->storage, .rank = shape->rank, .offset = view->offset};
    for (int a = 0; a < shape->rank; a++)
        access.axes[a] = (npu_ir_axis){shape->dims[a], view->strides[a], walk->origin[a]};
    for (int d = 0; d < NPU_IR_MAX_DIMS; d++) {
        if (llabs(walk->step[d]) > INT32_MAX)
            NPU_UNSUPPORTED(l, "it steps by %" PRId64 " elements; the limit is %d", walk->step[d],
                            INT32_MAX);
        access.axis[d] = (int8_t)(walk->step[d] ? walk->axis[d] : NPU_IR_NONE);
        access.step[d] = (int32_t)walk->step[d];
    }
    npu_access_make_strides_positive(&access);
    return access;
}

npu_ir_expr npu_step_read(npu_lowering *l, npu_ir_op *op, const npu_value *value,
                          const npu_walk *walk)
{
    npu_term_code code;
    if (!npu_term_encode(l, &code, value->term, &value->shape))
        NPU_UNSUPPORTED(l, "its expression is too large for one operation");
    op->input_count = code.view_count;
    op->inputs = NPU_NEW(l->scope, npu_ir_access, (size_t)code.view_count);
    for (int i = 0; i < code.view_count; i++)
        op->inputs[i] = npu_step_access(l, code.views[i], &value->shape, walk);
    return (npu_ir_expr){
        npu_copy(l->scope, code.terms, (size_t)code.term_count, sizeof *code.terms),
        code.term_count};
}

static bool has_points(const npu_ir_op *op)
{
    for (int d = 0; d < op->rank; d++)
        if (op->extent[d] == 0)
            return false;
    return true;
}

static void note_reads(npu_lowering *l, npu_ir_op *op, npu_storage *output)
{
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i].buffer == NPU_IR_NONE)
            continue;
        npu_storage *input = l->storages.items[op->inputs[i].buffer];
        npu_access_drop_idle_moves(op, &op->inputs[i]);
        input->shared = true;
        output->varies |= input->varies;
        if (!input->varies && input != output)
            npu_fold_storage(l, input);
    }
}

static int64_t count_points(const npu_ir_op *op, bool with_reduced)
{
    int64_t count = 1;
    for (int d = 0; d < op->rank; d++)
        count *= with_reduced || op->role[d] != NPU_IR_REDUCED_DIM ? op->extent[d] : 1;
    return count;
}

npu_step *npu_step_emit(npu_lowering *l, const npu_ir_op *op)
{
    if (!has_points(op))
        return NULL;
    npu_storage *output = l->storages.items[op->output.buffer];
    if (output->buffer.kind == NPU_IR_CONSTANT)
        NPU_UNSUPPORTED(l, "it updates a constant that it has already read");
    if (l->steps.count == NPU_MAX_LOWERED_OPS)
        NPU_UNSUPPORTED(l, "the model needs too many operations; the limit is %d",
                        NPU_MAX_LOWERED_OPS);
    npu_step *step = NPU_NEW(l->scope, npu_step, 1);
    step->op = *op;
    step->node = l->origin;
    npu_access_drop_idle_moves(op, &step->op.output);
    note_reads(l, &step->op, output);
    npu_recipe_verify(l, &step->op);
    output->written = npu_min(output->written + count_points(op, false), INT64_MAX / 2);
    output->varies |= count_points(op, true) > MAX_FOLDED_POINTS;
    step->earlier_writer = output->last_writer;
    output->last_writer = step;
    step->index = (int32_t)l->steps.count;
    NPU_PUSH(l->scope, &l->steps, step);
    return step;
}

void npu_step_map(npu_lowering *l, const npu_value *to, const npu_value *from, int32_t out_zero)
{
    npu_ir_op op = {.kind = NPU_IR_MAP, .out_zero = out_zero};
    npu_walk walk = npu_walk_identity(to->shape.rank);
    for (int d = 0; d < to->shape.rank; d++)
        npu_step_dim(l, &op, to->shape.dims[d], NPU_IR_PARALLEL);
    op.output = npu_step_access(l, to->term->view, &to->shape, &walk);
    op.result = npu_step_read(l, &op, from, &walk);
    npu_step *step = npu_step_emit(l, &op);
    int32_t origin = from->term->node;
    if (step && origin != NPU_IR_NONE && origin != l->origin) {
        step->node = origin;
        if (l->origin != NPU_IR_NONE)
            l->origins.items[l->origin].joined = origin;
    }
}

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
    op->output = npu_step_access(l, out->term->view, shape, out_walk);
    op->result = (npu_ir_expr){npu_copy(l->scope, &reduced, 1, sizeof reduced), 1};
    if (!npu_step_emit(l, op))
        return npu_value_broadcast(
            l, npu_value_scalar(l, x->type, identity_of(op->combine, x->type)), shape);
    out->type = x->type;
    return out;
}

npu_value *npu_value_reduce(npu_lowering *l, const npu_value *x, unsigned axes,
                            npu_ir_term_kind combine)
{
    if (npu_is_pair(x->term))
        return npu_words_reduce(l, x, axes, combine);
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

uint32_t npu_step_pad_bits(npu_dtype type, double value)
{
    switch (type) {
    case NPU_F64:
    case NPU_F32: return npu_float_bits((float)value);
    case NPU_F16: return npu_float_to_f16((float)value);
    case NPU_BF16: return npu_float_to_bf16((float)value);
    default: break;
    }
    int bits = 8 * (int)npu_min(npu_dtype_bytes(type), 4);
    return (uint32_t)((uint64_t)(int64_t)value & (((uint64_t)1 << bits) - 1));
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
    npu_ir_access inputs[] = {npu_step_access(l, x->term->view, &x->shape, &in),
                              npu_step_access(l, wanted->term->view, &shape, &out),
                              npu_step_access(l, labels->term->view, &x->shape, &in)};
    inputs[2].pad = INT32_MAX;
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.element = (npu_ir_expr){npu_copy(l->scope, LABEL_IF_EQUAL, 1, sizeof LABEL_IF_EQUAL),
                               NPU_COUNT(LABEL_IF_EQUAL)};
    return emit_reduction(l, &op, labels, &shape, &out);
}
