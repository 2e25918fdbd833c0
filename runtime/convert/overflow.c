#include "runtime/convert/overflow.h"

#include <math.h>
#include <string.h>

#include "base/elements.h"
#include "base/half.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/ir/call.h"
#include "compiler/ir/constant.h"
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

static bool is_finite_at(const npu_ir_graph *graph, void **data, int32_t buffer, int64_t index)
{
    return isfinite(npu_element_value(data[buffer], graph->buffers.items[buffer].type, index));
}

/* The graph with float32 for float16. `wide` gets its inputs and constants. */
static npu_ir_graph widen(npu_scope *scope, const npu_ir_graph *graph, void **data, void **wide)
{
    npu_ir_graph copy = *graph;
    copy.buffers.items =
        npu_copy(scope, graph->buffers.items, graph->buffers.count, sizeof(npu_ir_buffer));
    for (size_t i = 0; i < copy.buffers.count; i++) {
        npu_ir_buffer *buffer = &copy.buffers.items[i];
        if (buffer->kind == NPU_IR_INPUT || buffer->kind == NPU_IR_CONSTANT)
            wide[i] = data[i];
        if (buffer->type != NPU_F16)
            continue;
        buffer->type = NPU_F32;
        const void *halves = wide[i];
        if (!halves && buffer->kind == NPU_IR_CONSTANT && buffer->count)
            halves = npu_ir_constant_elements(scope, buffer->constant);
        if (!halves)
            continue;
        wide[i] = NPU_NEW(scope, float, (size_t)buffer->count);
        npu_convert_elements(wide[i], NPU_F32, halves, NPU_F16, buffer->count);
    }
    return copy;
}

static void interpret_wide(npu_scope *scope, const npu_ir_graph *graph, void **data, void **wide)
{
    npu_ir_graph copy = widen(scope, graph, data, wide);
    copy.ops.items = npu_copy(scope, graph->ops.items, graph->ops.count, sizeof(npu_ir_op));
    for (npu_ir_op *op = copy.ops.items; op != NPU_END(copy.ops); op++) {
        op->inputs = npu_copy(scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
        for (npu_ir_access *in = op->inputs; in < op->inputs + op->input_count; in++)
            if (in->buffer != NPU_IR_NONE && graph->buffers.items[in->buffer].type == NPU_F16)
                in->pad = npu_float_bits(npu_f16_to_float((uint16_t)in->pad));
    }
    npu_ir_interpret(scope, &copy, wide);
}

/* The first finite number in `wide` of which `data` has an infinity or a NaN; else NaN. */
static double spoiled_value(const npu_ir_graph *graph, void **data, void **wide, int32_t index)
{
    const npu_ir_buffer *buffer = &graph->buffers.items[index];
    for (int64_t i = 0; npu_dtype_is_float(buffer->type) && data[index] && i < buffer->count; i++) {
        if (is_finite_at(graph, data, index, i))
            continue;
        double value =
            npu_element_value(wide[index], buffer->type == NPU_F16 ? NPU_F32 : buffer->type, i);
        if (isfinite(value))
            return value;
    }
    return NAN;
}

bool npu_has_unbounded_output(const npu_ir_graph *graph, void **data)
{
    for (const npu_ir_port *port = graph->outputs.items; port != NPU_END(graph->outputs); port++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[port->buffer];
        if (data[port->buffer] && !npu_all_finite(data[port->buffer], buffer->type, buffer->count))
            return true;
    }
    return false;
}

/* A number that was rounded to 0 shows only in what follows, such as its logarithm. */
static npu_half_overflow find_underflow(npu_scope *scope, const npu_ir_graph *graph, void **data)
{
    if (!npu_has_unbounded_output(graph, data))
        return (npu_half_overflow){0};
    void **wide = NPU_NEW(scope, void *, graph->buffers.count);
    interpret_wide(scope, graph, data, wide);
    bool is_spoiled = false;
    for (const npu_ir_port *port = graph->outputs.items; port != NPU_END(graph->outputs); port++)
        is_spoiled |= !isnan(spoiled_value(graph, data, wide, port->buffer));
    for (const npu_ir_op *op = graph->ops.items; is_spoiled && op != NPU_END(graph->ops); op++) {
        double value = spoiled_value(graph, data, wide, op->output.buffer);
        if (!isnan(value))
            return (npu_half_overflow){&graph->regions.items[op->region], value, true};
    }
    return (npu_half_overflow){0};
}

npu_half_overflow npu_interpret_to_overflow(npu_scope *scope, const npu_ir_graph *graph,
                                            void **data)
{
    for (const npu_ir_op *op = graph->ops.items, *next; op != NPU_END(graph->ops); op = next) {
        const npu_region_info *region = &graph->regions.items[op->region];
        if (!npu_ir_can_interpret(op, 1))
            return (npu_half_overflow){region, NAN, false};
        next = npu_ir_interpret_op(scope, graph, op, data);
        int32_t result = op->output.buffer;
        search s = {graph, op, data, 0};
        if (rounds_to_half(graph, op) &&
            has_infinity(data[result], graph->buffers.items[result].count))
            find_lost_value(scope, &s);
        if (s.value != 0)
            return (npu_half_overflow){region, s.value, false};
    }
    return find_underflow(scope, graph, data);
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
    npu_throw(scope, NPU_ERR_FAULT, "node '%s'%.500s%s gives %g, %s; %s", region->name,
              npu_text_string(&fused), fused.size ? "," : "", found.value,
              found.is_underflow ? "but no finite number from what fp16 leaves of its operands"
                                 : "which overflows fp16",
              REMEDY);
}
