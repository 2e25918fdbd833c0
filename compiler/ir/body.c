#include "compiler/ir/body.h"

#include <math.h>

#include "compiler/ir/attention.h"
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

const npu_ir_op *npu_ir_router(const npu_ir_graph *graph, const npu_ir_op *op)
{
    while (op > graph->ops.items)
        if (npu_ir_is_control(--op))
            return op->kind == NPU_IR_BEGIN && op->choices ? op : NULL;
    return NULL;
}

bool npu_ir_region_routes(const npu_ir_graph *graph, const npu_ir_op *op)
{
    int32_t region = op->region;
    while (op > graph->ops.items && op[-1].region == region)
        op--;
    for (; op < NPU_END(graph->ops) && op->region == region; op++)
        if (op->kind == NPU_IR_BEGIN && op->choices)
            return true;
    return false;
}

static bool choices_fit(const npu_ir_graph *graph, const npu_ir_op *op, const npu_ir_access *access)
{
    const npu_ir_op *router = op->kind == NPU_IR_CONTRACT ? npu_ir_router(graph, op) : NULL;
    if (!router || access->buffer == NPU_IR_NONE)
        return false;
    const npu_ir_buffer *buffer = &graph->buffers.items[access->buffer];
    if (buffer->kind != NPU_IR_CONSTANT || access->choice_stride < 0 ||
        access->choice_stride > (int64_t)UINT32_MAX / npu_dtype_bytes(buffer->type))
        return false;
    int64_t last = access->offset + (router->choices - 1) * access->choice_stride;
    for (int a = 0; a < access->rank; a++)
        last += (access->axes[a].size - 1) * access->axes[a].stride;
    return last < buffer->count;
}

static void check_routing(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op)
{
    bool is_sound = true;
    for (int i = 0; i < op->input_count; i++)
        is_sound &= !op->inputs[i].choice_stride || choices_fit(graph, op, &op->inputs[i]);
    if (npu_ir_is_control(op)) {
        const npu_ir_op *router = npu_ir_router(graph, op);
        is_sound &=
            op->kind == NPU_IR_BEGIN ? !router : op->choices == (router ? router->choices : 0);
    }
    if (!is_sound)
        npu_throw(scope, NPU_ERR_INVALID, "node '%s' does not fit the choices of a routed loop",
                  graph->regions.items[op->region].name);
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
        check_routing(scope, graph, op);
        /* A choice takes the register of one more counter. */
        if (loops + (op->choices > 0) > NPU_IR_MAX_NESTED_LOOPS)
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
        region->work_varies |=
            now.varies || (graph->early_end.region && op->region >= graph->early_end.region);
        region->may_not_end |= now.is_unbounded;
        if (op->kind == NPU_IR_CONTRACT && now.passes > 1) {
            double macs = now.passes - 1;
            for (int d = 0; d < op->rank; d++)
                macs *= (double)op->extent[d];
            region->macs = (uint64_t)fmin((double)region->macs + macs, 0x1p62);
        }
        if (op->kind == NPU_IR_ATTEND && now.passes > 1) {
            double macs = (double)npu_ir_attention_macs(op, op->attention.most_length);
            region->macs = (uint64_t)fmin((double)region->macs + macs * (now.passes - 1), 0x1p62);
        }
        if (op->kind == NPU_IR_END && outer.count)
            now = outer.items[--outer.count];
        if (op->kind != NPU_IR_BEGIN)
            continue;
        NPU_PUSH(scope, &outer, now);
        /* Its MACs are those of the routed rows, which no choice changes. */
        if (op->choices) {
            region->is_routed = true;
            now.varies |= now.passes > 1;
            now.passes = 1;
            continue;
        }
        bool ends_on_data = npu_ir_is_loop(op) && npu_ir_partner(op)->input_count;
        now.varies |= op->input_count || ends_on_data;
        now.is_unbounded |= ends_on_data || !op->passes;
        now.passes *= ends_on_data || !op->passes ? 1 : op->passes;
    }
}
