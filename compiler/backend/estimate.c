#include "compiler/backend/estimate.h"

#include "compiler/backend/attention_pass.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/mapping_search.h"
#include "compiler/backend/memo.h"
#include "compiler/backend/operands.h"
#include "compiler/ir/body.h"

/* To start a kernel's pipeline and to empty it. */
#define KERNEL_OVERHEAD 60.0

static double kernel_cycles(const npu_kernel *kernel, const npu_structure *structure)
{
    if (kernel->op->kind == NPU_IR_CONTRACT) {
        npu_array_contraction contraction;
        npu_contraction_start(&contraction, kernel, structure);
        return KERNEL_OVERHEAD + npu_mapping_estimate(&contraction);
    }
    if (kernel->op->stages)
        return KERNEL_OVERHEAD + npu_rows_cycles(kernel, structure);
    if (kernel->op->kind == NPU_IR_REDUCE && !npu_reduces_pointwise(kernel, structure))
        return KERNEL_OVERHEAD + npu_spread_cycles(kernel, structure);
    return KERNEL_OVERHEAD + npu_pointwise_cycles(kernel, structure);
}

double npu_estimate_kernel(const npu_kernel *kernel, const npu_costs *costs)
{
    uint64_t key = npu_kernel_key(NPU_MEMO_CYCLES, kernel, costs->structure);
    double cycles;
    if (!npu_memo_recall(costs->memo, key, &cycles, sizeof cycles)) {
        cycles = kernel_cycles(kernel, costs->structure);
        npu_memo_keep(costs->memo, key, &cycles, sizeof cycles);
    }
    return cycles;
}

double npu_estimate_transfers(const npu_costs *costs, double read, double written)
{
    int64_t cores = costs->structure->num_cores;
    return npu_transfer_cycles(costs->bandwidth, cores, read * (double)cores,
                               written * (double)cores);
}

double npu_whole_kernel(npu_kernel *kernel, const npu_ir_graph *graph,
                        const npu_placement *placement, const npu_ir_op *op)
{
    npu_placed_op placed = {graph, placement, op, NPU_STAGED};
    npu_block block = {0};
    for (int d = 0; d < op->rank; d++)
        block.extent[d] = op->extent[d];
    double parts = npu_block_limit_points(&block, op);
    npu_footprint footprints[NPU_OPERANDS];
    npu_block_kernel(kernel, footprints, &placed, &block, false);
    return parts;
}

double npu_estimate_op(const npu_ir_graph *graph, const npu_ir_op *op, const npu_costs *costs)
{
    if (op->kind == NPU_IR_CALL || npu_ir_is_control(op))
        return KERNEL_OVERHEAD;
    if (op->kind == NPU_IR_ATTEND)
        return npu_attention_cycles(graph, op, costs->structure);
    npu_kernel kernel;
    double parts = npu_whole_kernel(&kernel, graph, NULL, op);
    return parts * npu_estimate_kernel(&kernel, costs);
}
