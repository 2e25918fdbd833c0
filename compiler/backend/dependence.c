#include "compiler/backend/dependence.h"

#include "compiler/backend/offsets.h"
#include "compiler/ir/body.h"

static bool is_decision(const npu_ir_op *op)
{
    return npu_ir_is_control(op) && op->input_count;
}

/* If any of a loop's regions is flagged, so is that of its first op. */
static bool repeats_decisions(const npu_region_info *regions, const npu_ir_op *op)
{
    return op->kind == NPU_IR_END && npu_ir_is_loop(op) &&
           regions[npu_ir_partner(op)[1].region].decides_timing;
}

static bool flag_earlier_regions(npu_region_info *regions, const npu_core_plan *plan,
                                 int32_t *last_epoch)
{
    bool changed = false;
    bool decides = false;
    for (size_t t = plan->schedule.tasks.count; t-- > 0;) {
        const npu_block_task *task = &plan->schedule.tasks.items[t];
        const npu_ir_op *op = &plan->work.graph.ops.items[task->op];
        npu_region_info *region = &regions[op->region];
        int32_t epoch = plan->work.epochs.items[task->op];
        /* What any core did before a barrier may reach the others. */
        bool reads_data = task->route == NPU_INDIRECT || is_decision(op);
        decides |= (reads_data && !region->is_routed) || task->route == NPU_CALLED ||
                   region->decides_timing || epoch < *last_epoch || repeats_decisions(regions, op);
        decides |= plan->work.graph.buffers.items[op->output.buffer].is_near;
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

/* Returns whether it flagged more. */
static bool flag_inputs(bool *decides, const npu_ir_op *op)
{
    bool is_indexed = op->kind == NPU_IR_GATHER || op->kind == NPU_IR_SCATTER, changed = false;
    bool reads_all = decides[op->output.buffer] || op->kind == NPU_IR_CALL || is_decision(op);
    for (int i = 0; i < op->input_count; i++) {
        if (!npu_op_access(op, i) || !(reads_all || (is_indexed && i == 1)))
            continue;
        changed |= !decides[op->inputs[i].buffer];
        decides[op->inputs[i].buffer] = true;
    }
    return changed;
}

bool *npu_deciding_buffers(npu_scope *scope, const npu_ir_graph *graph,
                           const npu_region_info *regions)
{
    bool *decides = NPU_NEW(scope, bool, graph->buffers.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (op->trap)
            decides[npu_offset_input(op)->buffer] = true;
    if (graph->early_end.region)
        decides[graph->inputs.items[graph->early_end.input].buffer] = true;
    /* In a loop, a later op may feed an earlier one. */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t o = graph->ops.count; o-- > 0;)
            if (regions[graph->ops.items[o].region].decides_timing)
                changed |= flag_inputs(decides, &graph->ops.items[o]);
    }
    return decides;
}
