#include "compiler/lower/fold.h"

#include "compiler/graph/limits.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/epilogue.h"
#include "compiler/lower/recipe.h"

enum { MAX_FOLD_DEPTH = 32 };

typedef NPU_VEC(npu_storage *) storage_list;

/* Marks the storage and those that it derives from as ready. Gives the work that was not yet. */
static double mark_ready(npu_lowering *l, storage_list *marked, npu_storage *storage)
{
    if (!storage || storage->is_ready)
        return 0;
    storage->is_ready = true;
    NPU_PUSH(l->scope, marked, storage);
    double work = 0;
    for (const npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        double points = 1;
        for (int d = 0; d < step->op.rank; d++)
            points *= (double)step->op.extent[d];
        work += points;
        for (int i = 0; i < step->op.input_count; i++)
            if (step->op.inputs[i].buffer != NPU_IR_NONE)
                work += mark_ready(l, marked, l->storages.items[step->op.inputs[i].buffer]);
    }
    return (storage->last_writer ? work : (double)storage->buffer.count) +
           mark_ready(l, marked, storage->viewed);
}

/* A few bytes of a file can describe a constant that takes hours. */
static void allow_work(npu_lowering *l, npu_storage *storage)
{
    storage_list marked = {0};
    double work = mark_ready(l, &marked, storage);
    double limit = NPU_MAX_FOLD_WORK + NPU_FOLD_WORK_PER_WEIGHT * l->weight_count;
    if (work <= limit)
        return;
    for (size_t i = 0; i < marked.count; i++)
        marked.items[i]->is_ready = false;
    NPU_UNSUPPORTED(l,
                    "a constant that is needed when compiling takes %.0f elements to compute; the "
                    "limit is %d, and %d more for each weight",
                    work, NPU_MAX_FOLD_WORK, NPU_FOLD_WORK_PER_WEIGHT);
}

npu_ir_constant *npu_fold_for_reading(npu_lowering *l, npu_storage *storage)
{
    npu_ir_constant *constant = npu_fold_storage(l, storage);
    allow_work(l, storage);
    return constant;
}

void npu_fold_limit_depth(npu_lowering *l, npu_storage *storage, int depth)
{
    storage->fold_depth = depth;
    if (depth < MAX_FOLD_DEPTH)
        return;
    npu_ir_constant_bytes(l->scope, npu_fold_for_reading(l, storage));
    storage->fold_depth = 0;
}

npu_ir_constant *npu_fold_storage(npu_lowering *l, npu_storage *storage)
{
    npu_ir_buffer *buffer = &storage->buffer;
    if (buffer->kind == NPU_IR_CONSTANT)
        return buffer->constant;
    npu_recipe *writers = npu_recipe_blank(l, storage);
    npu_lone_op *lone = writers->ops + writers->count;
    int depth = 0;
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        npu_epilogue_finish(l, step);
        npu_recipe_isolate(--lone, l, &step->op);
        step->removed = true;
        for (int i = 0; i < step->op.input_count; i++)
            if (step->op.inputs[i].buffer != NPU_IR_NONE)
                depth =
                    (int)npu_max(depth, l->storages.items[step->op.inputs[i].buffer]->fold_depth);
    }
    buffer->kind = NPU_IR_CONSTANT;
    buffer->constant = npu_recipe_constant(l, writers, buffer);
    storage->shared = true;
    npu_fold_limit_depth(l, storage, depth + 1);
    return buffer->constant;
}
