#include "compiler/backend/size_limits.h"

#include "compiler/backend/estimate.h"
#include "compiler/backend/generate.h"

/* The code is short, but each flow, MAC and requantize is checked for hazards on the way to it,
 * which takes a minute or two for this many. */
enum { MAX_BLOCKS = 4 << 20, MAX_ISSUES = 1 << 28 };

/* Blocks may be mapped to the array in fewer than their op would be as a whole. */
#define MOST_GAIN_OF_BLOCKS 1.25

static void check_issues(npu_scope *scope, double issues)
{
    if (issues > MAX_ISSUES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the model needs more than %d array instructions; a larger array, LRM or OCM "
                  "needs fewer",
                  MAX_ISSUES);
}

static double points_of(const npu_ir_op *op)
{
    double points = 1;
    for (int d = 0; d < op->rank; d++)
        points *= (double)op->extent[d];
    return points;
}

void npu_check_arithmetic(npu_scope *scope, const npu_ir_graph *graph,
                          const npu_structure *structure)
{
    const npu_ir_op *ops = graph->ops.items;
    double points = 0;
    for (size_t o = 0; o < graph->ops.count; o++)
        points += points_of(&ops[o]);
    /* Ordinary models are spared the search for mappings. */
    if (points <= MAX_ISSUES * (double)npu_pe_count(structure))
        return;
    double issues = 0;
    for (size_t o = 0; o < graph->ops.count; o++) {
        if (ops[o].kind != NPU_IR_CONTRACT && ops[o].kind != NPU_IR_REDUCE)
            continue;
        npu_kernel kernel;
        double parts = npu_whole_kernel(&kernel, graph, NULL, &ops[o]);
        issues += parts * npu_least_issues(&kernel, structure);
        check_issues(scope, issues / MOST_GAIN_OF_BLOCKS);
    }
}

/* Its first block stands for all. */
static double least_issues(const npu_core_plan *plan, size_t index, const npu_structure *structure)
{
    const npu_op_plan *how = &plan->ops[index];
    const npu_ir_op *op = &plan->work.graph.ops.items[index];
    if (how->route != NPU_STAGED || !how->cycles)
        return (double)how->blocks;
    npu_placed_op placed = {&plan->work.graph, &plan->placement, op, how->route};
    npu_block block = npu_first_block(&how->blocking);
    npu_kernel kernel;
    npu_footprint footprints[NPU_OPERANDS];
    npu_block_kernel(&kernel, footprints, &placed, &block, false);
    double issues = npu_least_issues(&kernel, structure);
    for (int d = 0; d < op->rank; d++)
        issues *= (double)op->extent[d] / (double)block.extent[d];
    return issues;
}

static void check_plans(npu_scope *scope, const npu_core_plan *plans,
                        const npu_structure *structure)
{
    double issues = 0;
    for (const npu_core_plan *plan = plans; plan < plans + structure->num_cores; plan++)
        for (size_t o = 0; o < plan->work.graph.ops.count; o++)
            issues += least_issues(plan, o, structure);
    check_issues(scope, issues);
}

void npu_check_size_limits(npu_scope *scope, const npu_core_plan *plans,
                           const npu_structure *structure)
{
    double cycles = 0;
    for (const npu_core_plan *plan = plans; plan < plans + structure->num_cores; plan++) {
        int64_t blocks = 0;
        for (size_t o = 0; o < plan->work.graph.ops.count; o++) {
            cycles += plan->ops[o].cycles;
            blocks += plan->ops[o].blocks;
            if (blocks > MAX_BLOCKS)
                npu_throw(scope, NPU_ERR_UNSUPPORTED,
                          "the model needs more than %d blocks; a larger OCM needs fewer",
                          MAX_BLOCKS);
        }
    }
    if (cycles > MAX_ISSUES)
        check_plans(scope, plans, structure);
}
