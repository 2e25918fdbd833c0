#include "compiler/lower/rows.h"

#include "compiler/ir/term.h"
#include "compiler/lower/uses.h"

enum { MOST_STEPS = 8 };

static double points_of(const npu_ir_op *op, bool with_reduced)
{
    double points = 1;
    for (int d = 0; d < op->rank; d++)
        points *= with_reduced || op->role[d] != NPU_IR_REDUCED_DIM ? (double)op->extent[d] : 1;
    return points;
}

static bool reduces_one_axis(const npu_ir_op *op)
{
    int axes = 0;
    for (int d = 0; d < op->rank; d++)
        axes += op->role[d] == NPU_IR_REDUCED_DIM && op->extent[d] > 1;
    return op->kind == NPU_IR_REDUCE && axes == 1;
}

static bool has_same_rows(const npu_ir_op *first, const npu_ir_op *op)
{
    bool has_elements = points_of(op, true) == points_of(first, true);
    bool has_results = points_of(op, false) == points_of(first, false);
    return op->kind == NPU_IR_MAP ? has_elements || has_results
                                  : reduces_one_axis(op) && has_elements && has_results;
}

/* A region's integers are validated exactly, so they must not follow from its own float sums. */
static bool gives_reals(const npu_lowering *l, const npu_ir_op *op)
{
    npu_dtype type = l->storages.items[op->output.buffer]->buffer.type;
    return npu_dtype_is_float(type) || type == NPU_I8 || type == NPU_U8;
}

static bool continues(const npu_lowering *l, npu_step *const *run, int count, const npu_step *step)
{
    const npu_ir_op *op = &step->op;
    const npu_storage *last = l->storages.items[run[count - 1]->op.output.buffer];
    if (step->body != run[0]->body || !has_same_rows(&run[0]->op, op) ||
        (gives_reals(l, &run[0]->op) && !gives_reals(l, op)) || npu_ir_has_traps(&op->result) ||
        last->ends_fusion || last->buffer.placement != NPU_IR_ANYWHERE)
        return false;
    for (int at = 0; at < count * op->input_count; at++)
        if (op->inputs[at % op->input_count].buffer == run[at / op->input_count]->op.output.buffer)
            return true;
    return false;
}

/* Returns the first step that it leaves for another run. */
static npu_step **join_from(npu_lowering *l, npu_step **first)
{
    npu_step *run[MOST_STEPS] = {*first}, **next = first + 1;
    int count = 1;
    bool returns_to_rows = false;
    for (; next < NPU_END(l->steps) && count < MOST_STEPS; next++) {
        if ((*next)->removed)
            continue;
        if (!continues(l, run, count, *next))
            break;
        returns_to_rows |= points_of(&(*next)->op, true) == points_of(&run[0]->op, true);
        run[count++] = *next;
    }
    for (int i = 1; returns_to_rows && i < count; i++)
        npu_join_region(l, run[i], run[0]);
    return next;
}

void npu_join_row_steps(npu_lowering *l)
{
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps);)
        step = !(*step)->removed && reduces_one_axis(&(*step)->op) ? join_from(l, step) : step + 1;
}
