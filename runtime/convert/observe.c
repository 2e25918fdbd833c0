#include "runtime/convert/observe.h"

#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "runtime/execute/on_device.h"
#include "runtime/execute/ports.h"

enum { MOST_KEPT_BYTES = 256 << 20 };

typedef struct {
    void *bytes;
    size_t size;
} block;

typedef struct {
    const npu_ir_op *last_writer; /* after which it is shown */
    const npu_ir_op *last_user;   /* after which its memory serves another; or NULL */
    size_t number;                /* 1 + the index of its name, or 0 */
    size_t size;                  /* of its block */
} buffer_plan;

typedef struct {
    npu_ir_graph *graph;
    void **data;
    size_t own_outputs; /* the watched tensors follow them */
    buffer_plan *buffers;
    NPU_VEC(block) spare;
    npu_tensor_watcher *watch;
    void *user;
} watching;

/* An op's inputs, and then its output. */
static int32_t buffer_at(const npu_ir_op *op, int index)
{
    return index < op->input_count ? op->inputs[index].buffer : op->output.buffer;
}

/* Fresh pages cost about as much as computing what they hold. */
static void plan_reuse(watching *w)
{
    const npu_ir_graph *graph = w->graph;
    for (const npu_ir_op *op = graph->ops.items; op != NPU_END(graph->ops); op++)
        if (npu_ir_is_control(op) || op->kind == NPU_IR_CALL)
            return;
    for (const npu_ir_op *op = graph->ops.items; op != NPU_END(graph->ops); op++) {
        for (int i = 0; i <= op->input_count; i++) {
            int32_t index = buffer_at(op, i);
            if (index == NPU_IR_NONE)
                continue;
            const npu_ir_buffer *buffer = &graph->buffers.items[index];
            buffer_plan *own = &w->buffers[index];
            if (buffer->kind == NPU_IR_CONSTANT ? !npu_ir_constant_is_made(buffer->constant)
                : own->number                   ? own->last_writer && !buffer->is_state
                                                : buffer->kind == NPU_IR_TEMPORARY)
                own->last_user = op;
        }
    }
}

static void take_memory(npu_scope *scope, watching *w, int32_t index)
{
    const npu_ir_buffer *buffer = &w->graph->buffers.items[index];
    size_t size = (size_t)buffer->count * (size_t)npu_dtype_bytes(buffer->type);
    block *best = NULL;
    for (block *each = w->spare.items; each != NPU_END(w->spare); each++)
        if (each->size >= size && (!best || each->size <= best->size))
            best = each;
    w->buffers[index].size = best ? best->size : size;
    w->data[index] = best ? memset(best->bytes, 0, size) : npu_alloc(scope, size, 1);
    if (best)
        *best = w->spare.items[--w->spare.count];
}

static void give_back(npu_scope *scope, watching *w, const npu_ir_op *op)
{
    for (int i = 0; i <= op->input_count; i++) {
        int32_t index = buffer_at(op, i);
        if (index == NPU_IR_NONE || w->buffers[index].last_user != op)
            continue;
        w->buffers[index].last_user = NULL;
        if (w->graph->buffers.items[index].kind == NPU_IR_CONSTANT)
            npu_ir_constant_release(w->graph->buffers.items[index].constant);
        else if (w->buffers[index].size)
            NPU_PUSH(scope, &w->spare, (block){w->data[index], w->buffers[index].size});
    }
}

static void show(npu_scope *scope, const watching *w, size_t index)
{
    const npu_ir_port *port = &w->graph->outputs.items[w->own_outputs + index];
    const npu_ir_buffer *buffer = &w->graph->buffers.items[port->buffer];
    npu_tensor real = {port->name, buffer->type, port->shape, w->data[port->buffer]};
    if (port->is_counted || buffer->is_state || port->coding.scale > 0)
        real = npu_interpreter_output(scope, w->graph, w->data, w->own_outputs + index);
    w->watch(scope, w->user, index, &real);
}

static void interpret(npu_scope *scope, watching *w)
{
    const npu_ir_graph *graph = w->graph;
    for (const npu_ir_op *op = graph->ops.items; op != NPU_END(graph->ops); op++)
        w->buffers[op->output.buffer].last_writer = op;
    for (size_t i = w->own_outputs; i < graph->outputs.count; i++) {
        buffer_plan *own = &w->buffers[graph->outputs.items[i].buffer];
        own->number = i - w->own_outputs + 1;
        if (graph->outputs.items[i].is_counted) /* its size may be written after it */
            own->last_writer = NULL;
    }
    plan_reuse(w);
    for (const npu_ir_op *op = graph->ops.items, *next; op != NPU_END(graph->ops); op = next) {
        const buffer_plan *result = &w->buffers[op->output.buffer];
        if (result->last_user && !w->data[op->output.buffer])
            take_memory(scope, w, op->output.buffer);
        next = npu_ir_interpret_op(scope, graph, op, w->data);
        if (result->number && result->last_writer == op)
            show(scope, w, result->number - 1);
        give_back(scope, w, op);
    }
}

const npu_tensor *npu_trial_watch(npu_scope *scope, const npu_trial *t, npu_string_list names,
                                  npu_tensor_watcher *watch, void *user)
{
    watching w = {.watch = watch, .user = user};
    w.data = npu_trial_load_float(scope, t, names, &w.graph);
    w.own_outputs = w.graph->outputs.count - names.count;
    w.buffers = NPU_NEW(scope, buffer_plan, w.graph->buffers.count);
    if (npu_ir_can_interpret(w.graph->ops.items, w.graph->ops.count))
        interpret(scope, &w);
    else
        npu_compute_on_device(scope, w.graph, w.data, t->options);
    for (size_t i = 0; i < names.count; i++)
        if (!w.buffers[w.graph->outputs.items[w.own_outputs + i].buffer].last_writer)
            show(scope, &w, i);
    npu_tensor *outputs = NPU_NEW(scope, npu_tensor, w.own_outputs);
    for (size_t i = 0; t->prepared->will_compare && i < t->graph->outputs.count; i++)
        outputs[i] = npu_interpreter_output(scope, w.graph, w.data, i);
    return outputs;
}

static size_t bytes_of(const npu_tensor *tensor)
{
    return (size_t)npu_tensor_bytes(tensor->type, &tensor->shape);
}

/* They outlive the sample's scope. Without room they are computed again, so nothing throws. */
void npu_trial_keep_outputs(const npu_trial *t, const npu_tensor *outputs)
{
    npu_prepared *p = t->prepared;
    npu_arena *arena = p->compilation->scope->arena;
    size_t count = t->graph->outputs.count, samples = t->samples.count + 1;
    for (size_t i = 0; p->will_compare && i < count; i++)
        p->kept_bytes += bytes_of(&outputs[i]);
    if (!p->will_compare || p->kept_bytes > MOST_KEPT_BYTES)
        return;
    if (!p->float_outputs)
        p->float_outputs = npu_arena_alloc(arena, samples, sizeof(npu_tensor *));
    npu_tensor *kept = p->float_outputs ? npu_arena_alloc(arena, count, sizeof *kept) : NULL;
    for (size_t i = 0; kept && i < count; i++) {
        kept[i] = (npu_tensor){t->graph->outputs.items[i]->name, outputs[i].type, outputs[i].shape,
                               npu_arena_alloc(arena, bytes_of(&outputs[i]), 1)};
        if (!kept[i].data)
            return;
        memcpy(kept[i].data, outputs[i].data, bytes_of(&outputs[i]));
    }
    if (kept)
        p->float_outputs[t->current] = kept;
}

const npu_tensor *npu_trial_float_outputs(npu_scope *scope, const npu_trial *t)
{
    const npu_tensor **kept = t->prepared->float_outputs;
    return kept && kept[t->current] ? kept[t->current]
                                    : npu_trial_watch(scope, t, (npu_string_list){0}, NULL, NULL);
}
