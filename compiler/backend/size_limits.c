#include "compiler/backend/size_limits.h"

#include "compiler/backend/generate.h"

enum { MAX_BLOCKS = 4 << 20, MAX_CODE_MB = 256 };

/* Code has no loop from tile to tile, so an op takes no more words than this for each cycle. */
#define MOST_WORDS_PER_CYCLE 16.0
#define MAX_CODE_WORDS (MAX_CODE_MB * 0x1p20 / sizeof(uint32_t))

/* Its first block stands for all. */
static double least_words(const npu_core_plan *plan, size_t index, const npu_structure *structure)
{
    const npu_op_plan *how = &plan->ops[index];
    const npu_ir_op *op = &plan->work.graph.ops.items[index];
    if (how->route != NPU_STAGED)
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
    if (words > MAX_CODE_WORDS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the program would exceed %d MB of code; a larger array, LRM or OCM needs less",
                  MAX_CODE_MB);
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
