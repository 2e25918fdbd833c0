#include "compiler/lower/step.h"

#include "compiler/graph/limits.h"
#include "compiler/ir/term.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/recipe.h"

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

npu_ir_expr npu_step_read(npu_lowering *l, npu_ir_op *op, const npu_value *value,
                          const npu_walk *walk)
{
    npu_term_code code;
    if (!npu_term_encode(l, &code, value->term, &value->shape))
        NPU_UNSUPPORTED(l, "its expression is too large for one operation");
    op->input_count = code.view_count;
    op->inputs = NPU_NEW(l->scope, npu_ir_access, (size_t)code.view_count);
    for (int i = 0; i < code.view_count; i++)
        op->inputs[i] = npu_access_of(l, code.views[i], &value->shape, walk);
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
    step->body = l->body;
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
    op.output = npu_access_of(l, to->term->view, &to->shape, &walk);
    op.result = npu_step_read(l, &op, from, &walk);
    npu_step *step = npu_step_emit(l, &op);
    int32_t origin = from->term->node;
    if (step && origin != NPU_IR_NONE && origin != l->origin) {
        step->node = origin;
        if (l->origin != NPU_IR_NONE)
            l->origins.items[l->origin].joined = origin;
    }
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
