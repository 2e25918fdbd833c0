#include "compiler/backend/size_limits.h"

#include "compiler/backend/estimate.h"
#include "compiler/backend/generate.h"

enum { MAX_BLOCKS = 4 << 20, MAX_CODE_MB = 256 };

/* Code has no loop from tile to tile, so an op takes no more words than this for each cycle. */
#define MOST_WORDS_PER_CYCLE 16.0
#define MAX_CODE_WORDS (MAX_CODE_MB * 0x1p20 / sizeof(uint32_t))

/* Blocks may be mapped to the array in less code than their op would be as a whole. */
#define MOST_GAIN_OF_BLOCKS 1.25

static void check_words(npu_scope *scope, double words)
{
    if (words > MAX_CODE_WORDS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the program would exceed %d MB of code; a larger array, LRM or OCM needs less",
                  MAX_CODE_MB);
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
    if (points <= MAX_CODE_WORDS * (double)npu_pe_count(structure))
        return;
    double words = 0;
    for (size_t o = 0; o < graph->ops.count; o++) {
        if (ops[o].kind != NPU_IR_CONTRACT && ops[o].kind != NPU_IR_REDUCE)
            continue;
        npu_kernel kernel;
        double parts = npu_whole_kernel(&kernel, graph, &ops[o]);
        words += parts * npu_least_code_words(&kernel, structure);
        check_words(scope, words / MOST_GAIN_OF_BLOCKS);
    }
}

/* Its first block stands for all. */
static double least_words(const npu_core_plan *plan, size_t index, const npu_structure *structure)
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
    double words = npu_least_code_words(&kernel, structure);
    for (int d = 0; d < op->rank; d++)
        words *= (double)op->extent[d] / (double)block.extent[d];
    return words;
}

static void check_code(npu_scope *scope, const npu_core_plan *plans, const npu_structure *structure)
{
    double words = 0;
    for (const npu_core_plan *plan = plans; plan < plans + structure->num_cores; plan++)
        for (size_t o = 0; o < plan->work.graph.ops.count; o++)
            words += least_words(plan, o, structure);
    check_words(scope, words);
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
    if (cycles * MOST_WORDS_PER_CYCLE > MAX_CODE_WORDS)
        check_code(scope, plans, structure);
}
