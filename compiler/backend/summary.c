#include "compiler/backend/summary.h"
#include "compiler/backend/least_work.h"

#include "base/math.h"
#include "compiler/backend/dependence.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"

/* A weight that stays in the OCM from frame to frame need not be read. */
static bool is_kept(const npu_plan *plan, int32_t buffer)
{
    for (int core = 0; core < plan->recipe.structure.num_cores; core++)
        if (plan->cores[core].placement.homes[buffer].in_ocm)
            return true;
    return false;
}

/* Attention counts the rows of its cache itself. */
static bool is_compulsory(const npu_ir_op *op, const npu_ir_buffer *buffer)
{
    return buffer->kind == NPU_IR_CONSTANT || buffer->kind == NPU_IR_INPUT ||
           (buffer->is_state && op->kind != NPU_IR_ATTEND);
}

static void count_compulsory_bytes(npu_scope *scope, npu_region_info *regions, const npu_plan *plan)
{
    const npu_ir_graph *graph = plan->graph;
    int64_t *counted = NPU_NEW(scope, int64_t, graph->buffers.count);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        if (op->kind == NPU_IR_ATTEND)
            regions[op->region].compulsory_bytes +=
                npu_ir_attention_state_bytes(graph, op, op->attention.most_length);
        for (int i = 0; i < op->input_count; i++) {
            int32_t index = op->inputs[i].buffer;
            const npu_ir_buffer *buffer =
                index == NPU_IR_NONE ? NULL : &graph->buffers.items[index];
            if (!buffer || !is_compulsory(op, buffer))
                continue;
            /* Two reads may overlap, so only the larger is certain. */
            const npu_ir_op *router = op->inputs[i].choice_stride ? npu_ir_router(graph, op) : NULL;
            int64_t parts = router ? npu_min(router->even_passes, router->choices) : 1;
            int64_t more = parts * npu_needed_bytes(graph, op, i) - counted[index];
            if (more <= 0 || is_kept(plan, index))
                continue;
            counted[index] += more;
            regions[op->region].compulsory_bytes += (uint64_t)more;
        }
    }
}

static npu_dtype main_precision(const npu_ir_graph *graph)
{
    uint64_t macs[NPU_I2 + 1] = {0};
    npu_dtype most = graph->regions.items[graph->regions.count - 1].precision;
    for (size_t r = 0; r < graph->regions.count; r++) {
        const npu_region_info *region = &graph->regions.items[r];
        macs[region->precision] += region->macs;
        if (macs[region->precision] > macs[most])
            most = region->precision;
    }
    /* A region knows only the words that a 64-bit element is made of. */
    for (const npu_ir_port *port = graph->outputs.items; port != NPU_END(graph->outputs); port++)
        if (most == NPU_I32 && (port->type == NPU_I64 || port->type == NPU_U64))
            most = port->type;
    return most ? most : NPU_F32;
}

static void raise_to(uint64_t *most, int64_t value)
{
    *most = (uint64_t)npu_max((int64_t)*most, value);
}

static void add_core(npu_compile_summary *summary, npu_region_info *regions,
                     const npu_core_plan *plan)
{
    summary->max_temp_ext_bytes += plan->placement.spill_bytes;
    raise_to(&summary->max_ocm_bytes, plan->schedule.ocm_end);
    raise_to(&summary->min_ocm_bytes, plan->min_ocm_bytes);
    for (size_t t = 0; t < plan->schedule.tasks.count; t++) {
        const npu_block_task *task = &plan->schedule.tasks.items[t];
        raise_to(&regions[plan->work.graph.ops.items[task->op].region].ocm_bytes, task->ocm_bytes);
    }
}

npu_region_info *npu_plan_regions(npu_scope *scope, const npu_plan *plan)
{
    const npu_ir_graph *graph = plan->graph;
    npu_region_info *regions =
        npu_copy(scope, graph->regions.items, graph->regions.count, sizeof *regions);
    npu_ir_count_passes(scope, regions, graph);
    for (size_t r = 0; r < graph->regions.count; r++) {
        regions[r].compulsory_bytes = regions[r].ocm_bytes = 0;
        regions[r].decides_timing = false;
    }
    count_compulsory_bytes(scope, regions, plan);
    npu_count_least_work(scope, regions, graph);
    return regions;
}

npu_program_info npu_summarize(npu_scope *scope, const npu_plan *plan, const npu_hw *hw)
{
    const npu_ir_graph *graph = plan->graph;
    const npu_core_plan *plans = plan->cores;
    int64_t cores = plan->recipe.structure.num_cores;
    npu_region_info *regions = npu_plan_regions(scope, plan);
    npu_compile_summary summary = {0};
    for (size_t r = 0; r < graph->regions.count; r++)
        summary.network_macs += regions[r].macs;
    npu_flag_deciding_regions(regions, plans, (size_t)cores);
    for (size_t b = 0; b < graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[b];
        uint64_t bytes = (uint64_t)(buffer->count * npu_dtype_bytes(buffer->type));
        if (buffer->kind == NPU_IR_CONSTANT)
            summary.weight_bytes += bytes;
    }
    /* What the cores share, less the graph's own outputs. */
    const npu_ir_graph *shared = &plans[0].work.graph;
    for (size_t b = 0; b < shared->buffers.count; b++) {
        const npu_ir_buffer *buffer = &shared->buffers.items[b];
        if (buffer->kind == NPU_IR_OUTPUT &&
            (b >= graph->buffers.count || graph->buffers.items[b].kind != NPU_IR_OUTPUT))
            summary.max_temp_ext_bytes += (uint64_t)(buffer->count * npu_dtype_bytes(buffer->type));
    }
    for (int core = 0; core < cores; core++)
        add_core(&summary, regions, &plans[core]);
    return (npu_program_info){.model_name = graph->name,
                              .model_hash = graph->hash,
                              .precision = main_precision(graph),
                              .batch_size = graph->batch_size,
                              .hw = *hw,
                              .idle_cores = hw->structure.num_cores - cores,
                              .summary = summary,
                              .regions = regions,
                              .region_count = graph->regions.count};
}
