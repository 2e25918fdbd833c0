#include "compiler/backend/op_plan.h"

#include "base/math.h"
#include "compiler/backend/direct.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/indirect.h"
#include "compiler/ir/body.h"

static npu_op_plan plan_attention(npu_scope *scope, npu_placed_op placed,
                                  const npu_structure *structure, int64_t room)
{
    placed.route = NPU_ATTENDED;
    const npu_attention_plan *attention = npu_plan_attention(scope, &placed, structure, room);
    return (npu_op_plan){NPU_ATTENDED, .blocking = attention->blocking,
                         .cycles = npu_estimate_op(placed.graph, placed.op, structure),
                         .attention = attention};
}

static npu_op_plan plan_op(npu_scope *scope, npu_placed_op placed, const npu_structure *structure,
                           int64_t room)
{
    const npu_ir_op *op = placed.op;
    if (op->kind == NPU_IR_CALL)
        return (npu_op_plan){.route = NPU_CALLED};
    if (npu_ir_is_control(op))
        return (npu_op_plan){.route = NPU_STAGED};
    if (op->kind == NPU_IR_ATTEND)
        return plan_attention(scope, placed, structure, room);
    npu_direct_copy direct = {0};
    placed.route = op->trap                                 ? NPU_DISPLACED
                   : npu_find_direct_copy(&direct, &placed) ? NPU_DIRECT
                   : npu_goes_indirect(&placed, room)       ? NPU_INDIRECT
                                                            : NPU_STAGED;
    bool is_direct = placed.route == NPU_DIRECT;
    return (npu_op_plan){
        .route = placed.route,
        .loads_itself = placed.route == NPU_INDIRECT || (is_direct && direct.op == NPU_OP_DMA_LOAD),
        .blocking = npu_choose_blocking(scope, &placed, structure, room),
        .cycles = is_direct || op->trap ? 0 : npu_estimate_op(placed.graph, op, structure)};
}

const npu_op_plan *npu_plan_ops(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_placement *placement, const npu_structure *structure)
{
    npu_op_plan *plans = NPU_NEW(scope, npu_op_plan, graph->ops.count);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        plans[o] = plan_op(scope, (npu_placed_op){graph, placement, op, NPU_STAGED}, structure,
                           placement->staging_end - placement->resident_end[o]);
        plans[o].blocks = 1;
        for (int d = 0; d < op->rank; d++)
            plans[o].blocks *= npu_ceil_div(op->extent[d], plans[o].blocking.extent[d]);
    }
    return plans;
}
