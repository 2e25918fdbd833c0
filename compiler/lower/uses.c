#include "compiler/lower/uses.h"

static void note_use(npu_lowering *l, npu_usage *usages, npu_use use)
{
    if (npu_use_access(use)->buffer == NPU_IR_NONE)
        return;
    npu_usage *of = &usages[npu_use_access(use)->buffer];
    NPU_PUSH(l->scope, &of->uses, use);
    of->readers += use.input != NPU_IR_NONE;
    of->is_stale |= use.step->op.kind == NPU_IR_CALL;
}

npu_usage *npu_survey_uses(npu_lowering *l)
{
    npu_usage *usages = NPU_NEW(l->scope, npu_usage, l->storages.count);
    for (size_t s = l->steps.count; s-- > 0;) {
        npu_step *step = l->steps.items[s];
        const npu_storage *result = l->storages.items[step->op.output.buffer];
        step->removed |= result->buffer.kind != NPU_IR_OUTPUT && !result->is_variable &&
                         !usages[step->op.output.buffer].readers;
        for (int i = NPU_IR_NONE; !step->removed && i < step->op.input_count; i++)
            note_use(l, usages, (npu_use){step, i});
    }
    return usages;
}

void npu_join_node(npu_lowering *l, const npu_step *later, const npu_step *earlier)
{
    if (later->node != NPU_IR_NONE && earlier->node != NPU_IR_NONE && earlier->node < later->node)
        l->origins.items[later->node].joined = earlier->node;
}

void npu_join_region(npu_lowering *l, npu_step *later, const npu_step *earlier)
{
    npu_join_node(l, later, earlier);
    later->node = earlier->node;
}
