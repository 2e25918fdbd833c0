#include "runtime/convert/overflow.h"

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/text.h"
#include "compiler/ir/call.h"
#include "compiler/ir/interpret.h"

typedef struct {
    const npu_ir_graph *graph;
    const npu_ir_op *op;
    void **data;
    double value;
} search;

static bool has_infinity(const uint16_t *halves, int64_t count)
{
    bool any = false;
    for (int64_t i = 0; i < count; i++)
        any |= npu_f16_is_infinite(halves[i]);
    return any;
}

/* An infinity may have been one already, so the op runs again with a float32 result. */
static void find_lost_value(npu_scope *scope, void *user)
{
    search *s = user;
    npu_ir_graph graph = *s->graph;
    npu_ir_op op = *s->op;
    npu_ir_buffer wide = graph.buffers.items[op.output.buffer];
    wide.type = NPU_F32;
    op.output.buffer = (int32_t)graph.buffers.count;
    graph.buffers.capacity = graph.buffers.count; /* so that a push copies them first */
    NPU_PUSH(scope, &graph.buffers, wide);
    void **data = NPU_NEW(scope, void *, graph.buffers.count);
    memcpy(data, s->data, s->graph->buffers.count * sizeof *data);
    npu_ir_interpret_op(scope, &graph, &op, data);
    const float *values = data[op.output.buffer];
    for (int64_t i = 0; i < wide.count && s->value == 0; i++)
        if (isfinite(values[i]) && npu_f16_is_infinite(npu_float_to_f16(values[i])))
            s->value = values[i];
}

static bool rounds_to_half(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return graph->buffers.items[op->output.buffer].type == NPU_F16 &&
           (op->kind == NPU_IR_MAP || op->kind == NPU_IR_REDUCE || op->kind == NPU_IR_CONTRACT);
}

npu_half_overflow npu_interpret_to_overflow(npu_scope *scope, const npu_ir_graph *graph,
                                            void **data)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        const npu_ir_op *op = &graph->ops.items[i];
        const npu_region_info *region = &graph->regions.items[op->region];
        if (!npu_ir_can_interpret(op, 1))
            return (npu_half_overflow){region, NAN};
        npu_ir_interpret_op(scope, graph, op, data);
        int32_t result = op->output.buffer;
        search s = {graph, op, data, 0};
        if (rounds_to_half(graph, op) &&
            has_infinity(data[result], graph->buffers.items[result].count))
            find_lost_value(scope, &s);
        if (s.value != 0)
            return (npu_half_overflow){region, s.value};
    }
    return (npu_half_overflow){0};
}

void npu_interpret_checking_halves(npu_scope *scope, const npu_ir_graph *graph, void **data)
{
    static const char REMEDY[] =
        "convert the float model with this input as -i or --calibration, "
        "or keep nodes in fp32 with --directives; --timing-only needs neither";
    if (!(graph->assumptions & NPU_IR_HALVES_FIT)) {
        npu_ir_interpret(scope, graph, data);
        return;
    }
    npu_half_overflow found = npu_interpret_to_overflow(scope, graph, data);
    const npu_region_info *region = found.region;
    if (!region)
        return;
    if (isnan(found.value))
        npu_throw(scope, NPU_ERR_FAULT,
                  "fp16 overflows after node '%s', whose kernel has no reference to find out where "
                  "with; %s",
                  region->name, REMEDY);
    npu_text fused = {.scope = scope};
    for (size_t i = 0; i < region->node_count; i++)
        if (strcmp(region->nodes[i], region->name) != 0)
            npu_text_printf(&fused, "%s'%s'", fused.size ? ", " : ", fused with ",
                            region->nodes[i]);
    npu_throw(scope, NPU_ERR_FAULT, "node '%s'%.500s%s gives %g, which overflows fp16; %s",
              region->name, npu_text_string(&fused), fused.size ? "," : "", found.value, REMEDY);
}
