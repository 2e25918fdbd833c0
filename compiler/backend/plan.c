#include "compiler/backend/plan.h"

#include <xxhash.h>

#include "base/math.h"
#include "compiler/backend/attention_tails.h"
#include "compiler/backend/batch_passes.h"
#include "compiler/backend/control_call.h"
#include "compiler/backend/offsets.h"
#include "compiler/backend/partition.h"
#include "compiler/backend/size_limits.h"
#include "compiler/backend/unassembled.h"

static uint64_t digest_core(uint64_t digest, const npu_core_plan *core)
{
    const npu_ir_graph *graph = &core->work.graph;
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_op_plan *how = &core->ops[o];
        uint64_t resident = 0;
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(&graph->ops.items[o], i);
            resident = 2 * resident + (access && core->placement.homes[access->buffer].in_ocm);
        }
        const double facts[] = {(double)resident, (double)how->blocks, how->cycles, how->route};
        digest = XXH3_64bits_withSeed(facts, sizeof facts, digest);
        digest = XXH3_64bits_withSeed(how->blocking.extent, sizeof how->blocking.extent, digest);
        digest = XXH3_64bits_withSeed(how->blocking.order, sizeof how->blocking.order, digest);
    }
    return digest;
}

static int64_t least_ocm_bytes(const npu_core_plan *core)
{
    int64_t least = core->min_ocm_bytes;
    for (size_t o = 0; o < core->work.graph.ops.count; o++)
        least = npu_max(least, core->placement.resident_end[o] +
                                   NPU_ROOM_FOR_WHOLE_WEIGHTS * core->ops[o].blocking.room);
    return least;
}

static void add_op(npu_plan *plan, const npu_op_plan *op)
{
    plan->busy_cycles += op->cycles;
    plan->reloaded_bytes += op->blocking.reloaded_bytes;
}

npu_plan *npu_plan_make(npu_scope *scope, const npu_ir_graph *graph, const npu_plan_recipe *recipe,
                        const npu_backend_options *options, npu_memo *memo)
{
    npu_plan *plan = NPU_NEW(scope, npu_plan, 1);
    const npu_structure *structure = &plan->recipe.structure;
    int64_t room = npu_room_for_tensors(&recipe->structure);
    room = recipe->tensor_bytes ? npu_min(room, recipe->tensor_bytes) : room;
    *plan =
        (npu_plan){*recipe, *options, .costs = {structure, &plan->recipe.bandwidth, memo, room, 1}};
    plan->digest = (uint64_t)structure->num_cores;
    npu_check_arithmetic(scope, graph, structure);
    plan->graph = npu_fit_offsets(scope, npu_fit_control_calls(scope, graph, structure), structure);
    /* What is assembled stays for long, and must leave room for the rest. */
    const npu_ir_graph *whole =
        npu_skip_assembly(scope, plan->graph, room / 2 * structure->num_cores * recipe->passes,
                          &plan->recipe.assembles);
    const npu_ir_graph *passes = npu_pass_over_batch(scope, whole, recipe->passes);
    /* Attention is laid out for the samples that it has at once. */
    if (passes != whole) {
        passes = npu_fit_offsets(scope, passes, structure);
        plan->costs.passes = recipe->passes;
    }
    passes = npu_cut_attention_tails(scope, passes, &plan->costs);
    const npu_workload *workloads = npu_partition(scope, passes, &plan->costs);
    plan->cores = NPU_NEW(scope, npu_core_plan, (size_t)structure->num_cores);
    for (int core = 0; core < structure->num_cores; core++) {
        npu_plan_core(scope, &plan->cores[core], &workloads[core], &plan->costs, options,
                      plan->spill_bytes, &plan->recipe.overlaps);
        plan->spill_bytes += plan->cores[core].placement.spill_bytes;
        plan->least_ocm_bytes = npu_max(plan->least_ocm_bytes, least_ocm_bytes(&plan->cores[core]));
        for (size_t o = 0; o < plan->cores[core].work.graph.ops.count; o++)
            add_op(plan, &plan->cores[core].ops[o]);
        plan->resident_bytes =
            npu_max(plan->resident_bytes, plan->cores[core].placement.peak_bytes);
        plan->digest = digest_core(plan->digest, &plan->cores[core]);
    }
    npu_check_size_limits(scope, plan->cores, structure);
    return plan;
}

void npu_plan_schedule(npu_scope *scope, npu_plan *plan)
{
    for (int core = 0; !plan->is_scheduled && core < plan->recipe.structure.num_cores; core++)
        npu_schedule_core(scope, &plan->cores[core], &plan->costs, &plan->options);
    plan->is_scheduled = true;
}
