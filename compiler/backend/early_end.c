#include "compiler/backend/early_end.h"

#include "compiler/backend/assembly.h"
#include "compiler/ir/body.h"

/* Or 0, if what follows it changes the state or is inside a body. */
static int32_t last_product_region(const npu_ir_graph *graph)
{
    int32_t region = 0;
    for (const npu_ir_op *op = NPU_END(graph->ops);
         op-- > graph->ops.items && op->region >= region;) {
        if (npu_ir_is_control(op) || graph->buffers.items[op->output.buffer].is_state)
            return 0;
        region = !region && op->kind == NPU_IR_CONTRACT ? op->region : region;
    }
    return region;
}

const npu_ir_graph *npu_fit_early_end(npu_scope *scope, const npu_ir_graph *graph)
{
    if (!graph->early_end.least)
        return graph;
    npu_ir_graph *fitted = npu_copy(scope, graph, 1, sizeof *graph);
    fitted->early_end.region = last_product_region(graph);
    fitted->buffers.items =
        npu_copy(scope, graph->buffers.items, graph->buffers.count, sizeof(npu_ir_buffer));
    fitted->buffers.items[graph->inputs.items[graph->early_end.input].buffer].is_near = true;
    return fitted;
}

int32_t npu_ops_before_early_end(const npu_ir_graph *graph)
{
    int32_t count = (int32_t)graph->ops.count;
    while (count && graph->early_end.region &&
           graph->ops.items[count - 1].region >= graph->early_end.region)
        count--;
    return count;
}

void npu_emit_early_end(npu_emitter *emitter, const npu_ir_graph *graph,
                        const npu_placement *placement)
{
    enum { VALUE = NPU_REG_SPARE, LEAST };
    int32_t buffer = graph->inputs.items[graph->early_end.input].buffer;
    npu_emit_junction(emitter);
    npu_emit_constant(emitter, VALUE, (uint32_t)placement->homes[buffer].ext_address);
    npu_emit_immediate(emitter, NPU_OP_LW, VALUE, VALUE, 0);
    npu_emit_constant(emitter, LEAST, (uint32_t)graph->early_end.least);
    size_t goes_on = npu_emit_skip(emitter, NPU_OP_BGE, VALUE, LEAST);
    npu_emit_exit(emitter);
    npu_land_skip(emitter, goes_on);
}
