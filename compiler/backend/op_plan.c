#include "compiler/backend/op_plan.h"

#include "base/math.h"
#include "compiler/backend/direct.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/indirect.h"
#include "compiler/ir/body.h"

static double unstaged_bytes(const npu_placed_op *placed)
{
    double bytes = 0;
    for (int i = 0; i < placed->op->input_count; i++) {
        const npu_ir_access *access = npu_op_access(placed->op, i);
        if (access && !placed->placement->homes[access->buffer].in_ocm &&
            !npu_operand_is_staged(placed, i))
            bytes += (double)npu_needed_bytes(placed->graph, placed->op, i);
    }
    return bytes;
}

/* The last block of a dimension may be short. */
static double blocks_cycles(const npu_placed_op *placed, const npu_blocking *blocking,
                            const npu_costs *costs)
{
    npu_block block = npu_first_block(blocking);
    npu_kernel kernel;
    npu_footprint footprints[NPU_OPERANDS];
    npu_block_kernel(&kernel, footprints, placed, &block, true);
    double cycles = npu_estimate_kernel(&kernel, costs);
    for (int d = 0; d < placed->op->rank; d++)
        cycles *= (double)placed->op->extent[d] / (double)block.extent[d];
    return cycles;
}

static npu_op_plan plan_attention(npu_scope *scope, npu_placed_op placed, const npu_costs *costs,
                                  int64_t room)
{
    placed.route = NPU_ATTENDED;
    const npu_attention_plan *attention =
        npu_plan_attention(scope, &placed, costs->structure, room);
    return (npu_op_plan){NPU_ATTENDED, .blocking = attention->blocking,
                         .cycles = npu_estimate_op(placed.graph, placed.op, costs),
                         .own_loads = unstaged_bytes(&placed), .attention = attention};
}

static npu_op_plan plan_op(npu_scope *scope, npu_placed_op placed, const npu_costs *costs,
                           int64_t room)
{
    const npu_ir_op *op = placed.op;
    if (op->kind == NPU_IR_CALL)
        return (npu_op_plan){.route = NPU_CALLED};
    if (npu_ir_is_control(op))
        return (npu_op_plan){.route = NPU_STAGED};
    if (op->kind == NPU_IR_ATTEND)
        return plan_attention(scope, placed, costs, room);
    npu_direct_copy direct = {0};
    placed.route = op->trap                                  ? NPU_DISPLACED
                   : npu_find_direct_copy(&direct, &placed)  ? NPU_DIRECT
                   : npu_goes_indirect(&placed, costs, room) ? NPU_INDIRECT
                                                             : NPU_STAGED;
    npu_op_plan plan = {placed.route, .blocking = npu_choose_blocking(scope, &placed, costs, room)};
    if (placed.route == NPU_DIRECT) {
        plan.loads_itself = direct.op == NPU_OP_DMA_LOAD;
        *(plan.loads_itself ? &plan.own_loads : &plan.own_stores) =
            npu_footprint_traffic(&direct.footprint);
    } else if (placed.route == NPU_INDIRECT) {
        plan.loads_itself = true;
        plan.cycles = npu_estimate_op(placed.graph, op, costs);
        plan.own_loads = unstaged_bytes(&placed);
    } else if (placed.route == NPU_STAGED) {
        plan.cycles = blocks_cycles(&placed, &plan.blocking, costs);
    }
    return plan;
}

const npu_op_plan *npu_plan_ops(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_placement *placement, const npu_costs *costs)
{
    npu_op_plan *plans = NPU_NEW(scope, npu_op_plan, graph->ops.count);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        plans[o] = plan_op(scope, (npu_placed_op){graph, placement, op, NPU_STAGED}, costs,
                           placement->staging_end - placement->resident_end[o]);
        plans[o].blocks = 1;
        for (int d = 0; d < op->rank; d++)
            plans[o].blocks *= npu_ceil_div(op->extent[d], npu_max(1, plans[o].blocking.extent[d]));
    }
    return plans;
}
