#include "compiler/ir/body.h"

#include <math.h>

#include "compiler/ir/call.h"

const npu_ir_op *npu_ir_partner(const npu_ir_op *op)
{
    int step = op->kind == NPU_IR_BEGIN ? 1 : -1;
    for (int depth = step; depth;) {
        op += step;
        depth += (op->kind == NPU_IR_BEGIN) - (op->kind == NPU_IR_END);
    }
    return op;
}

void npu_ir_check_bodies(npu_scope *scope, const npu_ir_graph *graph)
{
    NPU_VEC(const npu_ir_op *) open = {0};
    int loops = 0;
    bool nests = true;
    for (const npu_ir_op *op = graph->ops.items; nests && op < NPU_END(graph->ops); op++) {
        const char *name = graph->regions.items[op->region].name;
        if (op->kind == NPU_IR_BEGIN)
            NPU_PUSH(scope, &open, op);
        if (op->kind == NPU_IR_END) {
            const npu_ir_op *begin = open.count ? open.items[--open.count] : NULL;
            nests =
                begin && begin->passes == op->passes && begin->output.buffer == op->output.buffer;
        }
        loops += npu_ir_is_loop(op) ? (op->kind == NPU_IR_BEGIN ? 1 : -1) : 0;
        if (loops > NPU_IR_MAX_NESTED_LOOPS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "node '%s' nests loops more than %d deep", name,
                      NPU_IR_MAX_NESTED_LOOPS);
        if (loops && npu_ir_calls_control_core(op))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "node '%s' is in a loop, where a kernel for the control core cannot run",
                      name);
    }
    if (!nests || open.count)
        npu_throw(scope, NPU_ERR_INVALID, "the IR's loops and branches do not nest");
}

/* How often the ops of a body run. */
typedef struct {
    double passes;
    bool varies, is_unbounded;
} frequency;

void npu_ir_count_passes(npu_scope *scope, npu_region_info *regions, const npu_ir_graph *graph)
{
    NPU_VEC(frequency) outer = {0};
    frequency now = {.passes = 1};
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        npu_region_info *region = &regions[op->region];
        region->work_varies |= now.varies;
        region->may_not_end |= now.is_unbounded;
        if (op->kind == NPU_IR_CONTRACT && now.passes > 1) {
            double macs = now.passes - 1;
            for (int d = 0; d < op->rank; d++)
                macs *= (double)op->extent[d];
            region->macs = (uint64_t)fmin((double)region->macs + macs, 0x1p62);
        }
        if (op->kind == NPU_IR_END && outer.count)
            now = outer.items[--outer.count];
        if (op->kind != NPU_IR_BEGIN)
            continue;
        NPU_PUSH(scope, &outer, now);
        bool ends_on_data = npu_ir_is_loop(op) && npu_ir_partner(op)->input_count;
        now.varies |= op->input_count || ends_on_data;
        now.is_unbounded |= ends_on_data || !op->passes;
        now.passes *= ends_on_data || !op->passes ? 1 : op->passes;
    }
}
