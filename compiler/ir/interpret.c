#include "compiler/ir/interpret.h"

#include <string.h>

#include "base/elements.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/contract.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/strip.h"
#include "compiler/ir/term.h"

/* The interpreter has no watchdog. */
enum { MAX_UNBOUNDED_PASSES = 1 << 22 };

static void evaluate_term(npu_ir_lanes value, npu_ir_lanes *earlier, const npu_ir_term *term,
                          const npu_ir_strip *strip)
{
    int operands = npu_ir_term_info(term->kind)->operands;
    const uint32_t *a = earlier[term->operands[0]];
    const uint32_t *b = operands > 1 ? earlier[term->operands[1]] : a;
    const uint32_t *c = operands > 2 ? earlier[term->operands[2]] : a;
    const npu_ir_frame *frame = strip->frame;
    for (int i = 0; term->value && i < strip->lanes; i++)
        if (npu_ir_traps(term->kind, b[i], c[i]))
            npu_check(frame->scope,
                      npu_trap_fail(frame->scope->err, &frame->traps[term->value - 1], a[i], b[i]));
    npu_ir_evaluate_lanes(term->kind, value, a, b, c, strip->lanes);
}

/* `lanes` holds the result of the op's reduction, if it has one, and takes the expression's. */
static void evaluate(npu_ir_lanes lanes, const npu_ir_expr *expr, const npu_ir_strip *strip)
{
    npu_ir_lanes values[NPU_IR_MAX_TERMS];
    const size_t size = sizeof(npu_ir_lanes);
    for (int t = 0; t < expr->count; t++) {
        const npu_ir_term *term = &expr->terms[t];
        switch (term->kind) {
        case NPU_IR_CONST:
        case NPU_IR_FCONST: npu_ir_fill(values[t], term->value); break;
        case NPU_IR_LOAD:
        case NPU_IR_FLOAD:
            npu_ir_load(values[t], strip, (int)term->value, term->kind == NPU_IR_FLOAD);
            break;
        case NPU_IR_REDUCED:
        case NPU_IR_FREDUCED: memcpy(values[t], lanes, size); break;
        default: evaluate_term(values[t], values, term, strip); break;
        }
    }
    memcpy(lanes, values[expr->count - 1], size);
}

static void store_result(const npu_ir_strip *strip, npu_ir_lanes lanes)
{
    const npu_ir_expr *result = &strip->frame->op->result;
    evaluate(lanes, result, strip);
    npu_ir_term_kind last = result->terms[result->count - 1].kind;
    npu_ir_store(strip, lanes, npu_ir_term_info(last)->gives_float);
}

static void map(const npu_ir_strip *strip)
{
    const npu_ir_expr *result = &strip->frame->op->result;
    const npu_ir_term *first = result->terms;
    npu_dtype out = npu_ir_output_type(strip->frame);
    npu_ir_lanes lanes = {0};
    if (npu_ir_only_loads(result, out) &&
        npu_ir_input_type(strip->frame, (int)first->value) == out) {
        npu_ir_read(lanes, strip, (int)first->value, NULL);
        npu_ir_write(strip, lanes, NULL);
    } else {
        store_result(strip, lanes);
    }
}

static void reduce(const npu_ir_strip *strip)
{
    const npu_ir_op *op = strip->frame->op;
    npu_ir_strip taps = npu_ir_first_point(strip->frame, NPU_IR_REDUCED_DIM);
    npu_ir_lanes total = {0}, element = {0};
    evaluate(total, &op->element, strip);
    while (npu_ir_advance(&taps)) {
        evaluate(element, &op->element, strip);
        npu_ir_combine(total, op->combine, element, strip->lanes);
    }
    store_result(strip, total);
}

static void move_indexed(const npu_ir_strip *strip)
{
    bool gather = strip->frame->op->kind == NPU_IR_GATHER;
    npu_ir_lanes indices, bits;
    npu_ir_read(indices, strip, 1, NULL);
    const npu_ir_frame *frame = strip->frame;
    const npu_ir_op *op = frame->op;
    for (int i = 0; op->trap && i < strip->lanes; i++)
        if (indices[i] >= op->output.axes[op->indexed_axis].size)
            npu_check(frame->scope, npu_trap_fail(frame->scope->err, &frame->traps[op->trap - 1],
                                                  indices[i], indices[i]));
    npu_ir_read(bits, strip, 0, gather ? indices : NULL);
    npu_ir_write(strip, bits, gather ? NULL : indices);
}

static void *memory_of(npu_scope *scope, const npu_ir_buffer *buffer, void **entry)
{
    if (!*entry)
        *entry = npu_alloc(scope, (size_t)buffer->count, (size_t)npu_dtype_bytes(buffer->type));
    return *entry;
}

static const void *contents_of(npu_scope *scope, const npu_ir_buffer *buffer, void **entry)
{
    if (!*entry && buffer->kind == NPU_IR_CONSTANT && buffer->count)
        return npu_ir_constant_bytes(scope, buffer->constant);
    return memory_of(scope, buffer, entry);
}

static void call_reference(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op,
                           void **data)
{
    const npu_ir_graph *reference = op->call->reference;
    if (!reference)
        npu_throw(
            scope, NPU_ERR_UNSUPPORTED,
            "node '%s' runs the kernel %s and has no reference, so the host cannot compute it",
            graph->regions.items[op->region].name, op->call->name);
    void **own = NPU_NEW(scope, void *, reference->buffers.count);
    for (int i = 0; i < op->input_count + (int)reference->outputs.count; i++) {
        int32_t index = npu_ir_call_buffer(op, i);
        const npu_ir_port *port = i < op->input_count
                                      ? &reference->inputs.items[i]
                                      : &reference->outputs.items[i - op->input_count];
        own[port->buffer] = (void *)contents_of(scope, &graph->buffers.items[index], &data[index]);
    }
    npu_ir_interpret(scope, reference, own);
}

static int64_t condition_of(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op,
                            void **data)
{
    int32_t index = op->inputs->buffer;
    const npu_ir_buffer *buffer = &graph->buffers.items[index];
    return npu_element_integer(contents_of(scope, buffer, &data[index]), buffer->type,
                               op->inputs->offset);
}

static int64_t choice_for(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op,
                          void **data)
{
    const npu_ir_op *router = npu_ir_router(graph, op);
    int64_t choice = condition_of(scope, graph, router, data);
    if (choice < 0 || choice >= router->choices)
        npu_throw(scope, NPU_ERR_INVALID, "the loop '%s' overwrites its choice before it uses it",
                  graph->regions.items[op->region].name);
    return choice;
}

static void compute(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op, void **data)
{
    if (op->call)
        call_reference(scope, graph, op, data);
    if (op->kind == NPU_IR_CALL)
        return;
    const npu_ir_buffer *buffers = graph->buffers.items;
    npu_ir_frame frame = {
        .op = op, .scope = scope, .traps = graph->traps.items, .buffers = buffers};
    frame.output = memory_of(scope, &buffers[op->output.buffer], &data[op->output.buffer]);
    for (int i = 0; i < op->input_count; i++) {
        int32_t buffer = op->inputs[i].buffer;
        if (buffer != NPU_IR_NONE)
            frame.inputs[i] = contents_of(scope, &buffers[buffer], &data[buffer]);
        if (op->inputs[i].choice_stride)
            frame.inputs[i] = (const uint8_t *)frame.inputs[i] +
                              choice_for(scope, graph, op, data) * op->inputs[i].choice_stride *
                                  npu_dtype_bytes(buffers[buffer].type);
    }
    if (op->kind == NPU_IR_CONTRACT) {
        npu_check(scope, npu_ir_interpret_contraction(&frame, scope->err));
        return;
    }
    if (op->kind == NPU_IR_ATTEND) {
        npu_ir_interpret_attention(&frame);
        return;
    }
    npu_ir_strip strip = npu_ir_first_strip(&frame, NPU_IR_PARALLEL);
    do {
        if (op->kind == NPU_IR_MAP)
            map(&strip);
        else if (op->kind == NPU_IR_REDUCE)
            reduce(&strip);
        else
            move_indexed(&strip);
    } while (npu_ir_advance(&strip));
}

static const npu_ir_op *follow(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op,
                               void **data)
{
    const npu_ir_buffer *buffers = graph->buffers.items;
    int32_t *passes = memory_of(scope, &buffers[op->output.buffer], &data[op->output.buffer]);
    bool holds = true;
    if (op->input_count) {
        int64_t condition = condition_of(scope, graph, op, data);
        holds = op->choices ? condition >= 0 && condition < op->choices : op->negates == !condition;
    }
    *passes = op->kind == NPU_IR_BEGIN ? 0 : *passes + 1;
    if (holds && !op->passes && *passes == MAX_UNBOUNDED_PASSES)
        npu_throw(scope, NPU_ERR_FAULT, "the loop '%s' has not ended after %d passes",
                  graph->regions.items[npu_ir_partner(op)->region].name, MAX_UNBOUNDED_PASSES);
    bool jumps = op->kind == NPU_IR_BEGIN ? !holds : holds && *passes != op->passes;
    return (jumps ? npu_ir_partner(op) : op) + 1;
}

const npu_ir_op *npu_ir_interpret_op(npu_scope *scope, const npu_ir_graph *graph,
                                     const npu_ir_op *op, void **data)
{
    if (npu_ir_is_control(op))
        return follow(scope, graph, op, data);
    compute(scope, graph, op, data);
    return op + 1;
}

void npu_ir_interpret(npu_scope *scope, const npu_ir_graph *graph, void **data)
{
    for (const npu_ir_op *op = graph->ops.items; op != NPU_END(graph->ops);)
        op = npu_ir_interpret_op(scope, graph, op, data);
}
