#include "compiler/backend/dependence.h"

static bool flag_earlier_regions(npu_region_info *regions, const npu_core_plan *plan,
                                 int32_t *last_epoch)
{
    bool changed = false;
    bool decides = false;
    for (size_t t = plan->schedule.tasks.count; t-- > 0;) {
        const npu_block_task *task = &plan->schedule.tasks.items[t];
        npu_region_info *region = &regions[plan->work.graph.ops.items[task->op].region];
        int32_t epoch = plan->work.epochs.items[task->op];
        /* What any core did before a barrier may reach the others. */
        decides |= task->route == NPU_INDIRECT || task->route == NPU_CALLED ||
                   region->decides_timing || epoch < *last_epoch;
        if (!decides)
            continue;
        changed |= !region->decides_timing || epoch > *last_epoch;
        region->decides_timing = regions[0].decides_timing = true;
        *last_epoch = epoch > *last_epoch ? epoch : *last_epoch;
    }
    return changed;
}

void npu_flag_deciding_regions(npu_region_info *regions, const npu_core_plan *plans, size_t cores)
{
    int32_t last_epoch = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t core = 0; core < cores; core++)
            changed |= flag_earlier_regions(regions, &plans[core], &last_epoch);
    }
}

bool *npu_deciding_buffers(npu_scope *scope, const npu_ir_graph *graph,
                           const npu_region_info *regions)
{
    bool *decides = NPU_NEW(scope, bool, graph->buffers.count);
    for (size_t o = graph->ops.count; o-- > 0;) {
        const npu_ir_op *op = &graph->ops.items[o];
        if (!regions[op->region].decides_timing)
            continue;
        bool reads_all = decides[op->output.buffer] || op->kind == NPU_IR_CALL;
        for (int i = 0; reads_all && i < op->input_count; i++)
            if (npu_op_access(op, i))
                decides[op->inputs[i].buffer] = true;
        if (op->kind == NPU_IR_GATHER || op->kind == NPU_IR_SCATTER)
            decides[op->inputs[1].buffer] = true;
    }
    return decides;
}
