#include "compiler/ir/batch.h"

#include <string.h>

#include "compiler/ir/body.h"
#include "compiler/ir/verify.h"

static _Noreturn void refuse(npu_scope *scope, const char *name, const char *why)
{
    npu_throw(scope, NPU_ERR_UNSUPPORTED,
              "the model is for one sample and cannot be repeated for a batch, since '%s' %s; "
              "export it with a symbolic first dimension",
              name, why);
}

static bool input_varies(const npu_ir_op *op, int input, const bool *varies)
{
    return op->inputs[input].buffer != NPU_IR_NONE && varies[op->inputs[input].buffer];
}

/* By buffer: whether each sample needs its own. A later op can change that for an earlier one. */
static bool *find_varying(npu_scope *scope, const npu_ir_graph *graph)
{
    bool *varies = NPU_NEW(scope, bool, graph->buffers.count);
    for (size_t b = 0; b < graph->buffers.count; b++)
        varies[b] = graph->buffers.items[b].kind == NPU_IR_INPUT ||
                    graph->buffers.items[b].kind == NPU_IR_OUTPUT;
    for (bool changed = true; changed;) {
        changed = false;
        for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
            for (int i = 0; i < op->input_count && !varies[op->output.buffer]; i++)
                changed |= varies[op->output.buffer] = input_varies(op, i, varies);
    }
    return varies;
}

/* False if it has no axis to spare. */
static bool add_sample_axis(npu_ir_access *access, const npu_ir_graph *graph, const bool *varies,
                            int64_t samples)
{
    memmove(access->axis + 1, access->axis, sizeof access->axis - sizeof *access->axis);
    memmove(access->step + 1, access->step, sizeof access->step - sizeof *access->step);
    access->axis[0] = NPU_IR_NONE;
    access->step[0] = 0;
    if (access->buffer == NPU_IR_NONE || !varies[access->buffer])
        return true;
    if (access->rank == NPU_MAX_RANK)
        return false;
    access->axis[0] = (int8_t)access->rank;
    access->step[0] = 1;
    access->axes[access->rank++] =
        (npu_ir_axis){samples, graph->buffers.items[access->buffer].count, 0};
    return true;
}

static void repeat_op(npu_scope *scope, npu_ir_op *op, const npu_ir_graph *graph,
                      const bool *varies, int64_t samples)
{
    const char *name = graph->regions.items[op->region].name;
    bool shares_b = op->kind == NPU_IR_CONTRACT;
    for (int i = NPU_IR_B; shares_b && i < op->input_count; i++)
        shares_b = !input_varies(op, i, varies);
    bool fits = op->rank < NPU_IR_MAX_DIMS && add_sample_axis(&op->output, graph, varies, samples);
    op->inputs = npu_copy(scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    for (int i = 0; fits && i < op->input_count; i++)
        fits = add_sample_axis(&op->inputs[i], graph, varies, samples);
    if (!fits)
        refuse(scope, name, "has too many dimensions");
    for (int d = op->rank++; d > 0; d--) {
        op->extent[d] = op->extent[d - 1];
        op->role[d] = op->role[d - 1];
        op->largest_block[d] = op->largest_block[d - 1];
    }
    op->extent[0] = samples;
    op->role[0] = shares_b ? NPU_IR_ROW : NPU_IR_PARALLEL;
    op->largest_block[0] = 0;
}

static void repeat_ports(npu_scope *scope, npu_ir_port *ports, size_t count, int64_t samples)
{
    for (size_t i = 0; i < count; i++) {
        npu_ir_port *port = &ports[i];
        if (port->fixed || port->is_counted)
            refuse(scope, port->name, port->fixed ? "decides a shape" : "has no fixed size");
        if (port->layout.capacity && !port->layout.axis)
            refuse(scope, port->name, "has its rows on its first axis");
        if (!port->shape.rank)
            port->shape = (npu_shape){1, {1}};
        port->shape.dims[0] *= samples;
    }
}

void npu_ir_repeat_for_batch(npu_scope *scope, npu_ir_graph *graph, int64_t samples)
{
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (op->call)
            refuse(scope, graph->regions.items[op->region].name, "is a custom operator");
        else if (npu_ir_is_control(op) && op->input_count)
            refuse(scope, graph->regions.items[op->region].name, "chooses what to do by its data");
    repeat_ports(scope, graph->inputs.items, graph->inputs.count, samples);
    repeat_ports(scope, graph->outputs.items, graph->outputs.count, samples);
    const bool *varies = find_varying(scope, graph);
    for (npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (varies[op->output.buffer])
            repeat_op(scope, op, graph, varies, samples);
    for (size_t b = 0; b < graph->buffers.count; b++)
        graph->buffers.items[b].count *= varies[b] ? samples : 1;
    for (size_t r = 0; r < graph->regions.count; r++)
        graph->regions.items[r].macs *= (uint64_t)samples;
    graph->batch_size = samples;
    npu_ir_verify(scope, graph);
}
