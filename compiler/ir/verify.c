#include "compiler/ir/verify.h"

#include <inttypes.h>
#include <string.h>

#include "base/low_bit.h"
#include "compiler/ir/access.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"
#include "compiler/ir/constant.h"

enum { MAX_PARTS = 4 << 20 };

typedef struct {
    const npu_ir_graph *graph;
    bool *has_port, *written; /* by buffer */
    bool *entered;            /* by region */
    const char *part;         /* where the check has got to, for the message */
    size_t index;
} progress;

static void require(npu_scope *scope, bool holds, const char *otherwise)
{
    if (!holds)
        npu_throw(scope, NPU_ERR_INVALID, "%s", otherwise);
}

void npu_ir_check_count(npu_scope *scope, size_t count, const char *what)
{
    if (count > MAX_PARTS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "the IR has %zu %s; the limit is %d", count, what,
                  MAX_PARTS);
}

static void check_buffer(npu_scope *scope, progress *p)
{
    const npu_ir_buffer *buffer = &p->graph->buffers.items[p->index];
    int width = npu_dtype_bytes(buffer->type);
    require(scope, (unsigned)buffer->kind <= NPU_IR_CONSTANT, "its kind is unknown");
    require(scope,
            (unsigned)buffer->placement <=
                (buffer->kind == NPU_IR_TEMPORARY ? NPU_IR_EXTERNAL : NPU_IR_ANYWHERE),
            "its placement is unknown, or it is no temporary");
    require(scope, !buffer->is_state || buffer->kind == NPU_IR_OUTPUT,
            "it is state, but no output");
    require(scope, width >= 1 && width <= 4 && !npu_dtype_is_low_bit(buffer->type),
            "its type is unknown or wider than 32 bits");
    require(scope, buffer->count >= 0, "its size is negative");
    if (buffer->count > NPU_IR_MAX_ELEMENTS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "it has %" PRId64 " elements; the limit is %" PRId64,
                  buffer->count, NPU_IR_MAX_ELEMENTS);
    if (buffer->kind == NPU_IR_CONSTANT && buffer->count) {
        const npu_ir_constant *constant = buffer->constant;
        require(scope,
                constant && npu_ir_constant_count(constant) == buffer->count &&
                    npu_dtype_bytes(npu_ir_constant_type(constant)) == width,
                "its constant is absent or has another size");
    }
}

static void check_count(npu_scope *scope, progress *p, const npu_ir_port *port)
{
    require(scope, port->counted_axis >= 0 && port->counted_axis < port->shape.rank,
            "its counted axis does not exist");
    require(scope, port->count_buffer >= 0 && (size_t)port->count_buffer < p->graph->buffers.count,
            "its count's buffer does not exist");
    const npu_ir_buffer *count = &p->graph->buffers.items[port->count_buffer];
    require(scope, count->kind == NPU_IR_OUTPUT && count->type == NPU_I32 && count->count == 1,
            "its count is not an output of one int32");
    p->has_port[port->count_buffer] = true;
}

static void check_state(npu_scope *scope, const progress *p, const npu_ir_port *port)
{
    const npu_ir_buffer *buffer = &p->graph->buffers.items[port->buffer];
    require(scope, npu_state_layout_fits(&port->layout, &port->shape, port->has_scales),
            "it does not fit the layout of its state");
    npu_shape shape = npu_state_shape(&port->layout, &port->shape);
    require(scope, npu_shape_count(&shape) == buffer->count && !port->is_counted && !port->fixed,
            "its layout is not the whole of its state");
    bool is_float = npu_dtype_is_float(port->type);
    require(scope,
            port->has_scales ? is_float && buffer->type == NPU_I8
            : is_float       ? npu_dtype_is_float(buffer->type)
                             : port->type == buffer->type,
            "its state cannot hold its type");
    if (!port->has_scales)
        return;
    require(scope, port->scale_buffer >= 0 && (size_t)port->scale_buffer < p->graph->buffers.count,
            "the buffer of its scales does not exist");
    const npu_ir_buffer *scales = &p->graph->buffers.items[port->scale_buffer];
    shape.rank--;
    require(scope,
            scales->is_state && scales->type == NPU_F32 && scales->count == npu_shape_count(&shape),
            "its scales are not state with one float32 for each row");
}

static void check_port(npu_scope *scope, progress *p, const npu_ir_port *port,
                       npu_ir_buffer_kind kind)
{
    require(scope, port->name != NULL, "it has no name");
    require(scope, port->buffer >= 0 && (size_t)port->buffer < p->graph->buffers.count,
            "its buffer does not exist");
    const npu_ir_buffer *buffer = &p->graph->buffers.items[port->buffer];
    require(scope, port->shape.rank >= 0 && port->shape.rank <= NPU_MAX_RANK,
            "its rank is out of range");
    bool is_coded = port->coding.scale != 0;
    require(scope,
            !is_coded || (npu_coding_fits(port->coding, port->type, buffer->type) &&
                          !buffer->is_state && !port->fixed && !port->codes),
            "its scale and zero point do not fit it");
    if (buffer->is_state) {
        check_state(scope, p, port);
        return;
    }
    require(scope, buffer->kind == kind && !port->has_scales, "its buffer is of another kind");
    npu_dtype stored = npu_ir_port_type(p->graph, port);
    require(scope, npu_dtype_bytes(stored) == 8 || npu_shape_count(&port->shape) == buffer->count,
            "its shape is not the whole of its buffer");
    require(scope,
            port->codes ? npu_dtype_is_low_bit(stored) && port->type == npu_dtype_widened(stored) &&
                              buffer->type == npu_dtype_holder(stored)
                        : port->type == stored || is_coded ||
                              (npu_dtype_bytes(port->type) > npu_dtype_bytes(buffer->type) &&
                               npu_dtype_is_float(port->type) == npu_dtype_is_float(buffer->type)),
            "its type is neither its buffer's nor a wider one");
    p->has_port[port->buffer] = true;
    if (port->is_counted)
        check_count(scope, p, port);
}

static void check_input(npu_scope *scope, progress *p)
{
    check_port(scope, p, &p->graph->inputs.items[p->index], NPU_IR_INPUT);
}

static void check_output(npu_scope *scope, progress *p)
{
    check_port(scope, p, &p->graph->outputs.items[p->index], NPU_IR_OUTPUT);
}

static void check_region(npu_scope *scope, progress *p)
{
    const npu_region_info *region = &p->graph->regions.items[p->index];
    require(scope, region->name != NULL, "it has no name");
    require(scope, p->index > 0 || strcmp(region->name, "default") == 0,
            "the first region must be \"default\"");
    require(scope, region->precision == NPU_NO_TYPE || npu_dtype_bytes(region->precision),
            "its precision is unknown");
}

static bool has_contents(const progress *p, int32_t index)
{
    const npu_ir_buffer *buffer = &p->graph->buffers.items[index];
    return p->written[index] || !buffer->count || buffer->kind == NPU_IR_INPUT ||
           buffer->kind == NPU_IR_CONSTANT || buffer->is_state;
}

static void check_op(npu_scope *scope, progress *p)
{
    const npu_ir_op *op = &p->graph->ops.items[p->index];
    require(scope, op->region >= 1 && (size_t)op->region < p->graph->regions.count,
            "its region is the default one or does not exist");
    require(scope, !p->entered[op->region] || op[-1].region == op->region,
            "it is apart from the other ops of its region");
    p->entered[op->region] = true;
    npu_ir_verify_op(scope, p->graph, op);
    npu_ir_call_verify(scope, p->graph, op);
    for (int i = 0; i < op->input_count; i++)
        require(scope, op->inputs[i].buffer == NPU_IR_NONE || has_contents(p, op->inputs[i].buffer),
                "it reads a buffer that no earlier op writes");
    p->written[op->output.buffer] = true;
}

static void check_buffer_use(npu_scope *scope, progress *p)
{
    npu_ir_buffer_kind kind = p->graph->buffers.items[p->index].kind;
    if (p->graph->buffers.items[p->index].is_state)
        return;
    require(scope, p->has_port[p->index] || (kind != NPU_IR_INPUT && kind != NPU_IR_OUTPUT),
            "it is an input or output that the graph does not list");
    require(scope, kind != NPU_IR_OUTPUT || has_contents(p, (int32_t)p->index),
            "it is an output that no op writes");
}

static void check_each(npu_scope *scope, progress *p, const char *part, size_t count,
                       void (*check)(npu_scope *, progress *))
{
    p->part = part;
    for (p->index = 0; p->index < count; p->index++)
        check(scope, p);
}

static void check_graph(npu_scope *scope, void *user)
{
    progress *p = user;
    const npu_ir_graph *graph = p->graph;
    require(scope, graph->batch_size >= 1, "the IR's batch size is less than 1");
    require(scope, graph->regions.count >= 1, "the IR has no default region");
    npu_ir_check_count(scope, graph->ops.count, "ops");
    npu_ir_check_count(scope, graph->buffers.count, "buffers");
    npu_ir_check_count(scope, graph->regions.count, "regions");
    p->has_port = NPU_NEW(scope, bool, graph->buffers.count);
    p->written = NPU_NEW(scope, bool, graph->buffers.count);
    p->entered = NPU_NEW(scope, bool, graph->regions.count);
    check_each(scope, p, "buffer", graph->buffers.count, check_buffer);
    check_each(scope, p, "input", graph->inputs.count, check_input);
    check_each(scope, p, "output", graph->outputs.count, check_output);
    check_each(scope, p, "region", graph->regions.count, check_region);
    check_each(scope, p, "op", graph->ops.count, check_op);
    check_each(scope, p, "buffer", graph->buffers.count, check_buffer_use);
    p->part = NULL;
    npu_ir_check_bodies(scope, graph);
}

/* The name that a user would know the failing part by, or NULL. */
static const char *name_of_part(const progress *p)
{
    if (strcmp(p->part, "buffer") == 0)
        return p->graph->buffers.items[p->index].name;
    if (strcmp(p->part, "op") != 0)
        return NULL;
    size_t region = (size_t)p->graph->ops.items[p->index].region;
    return region < p->graph->regions.count ? p->graph->regions.items[region].name : NULL;
}

void npu_ir_verify(npu_scope *scope, const npu_ir_graph *graph)
{
    npu_arena scratch = {0};
    progress p = {.graph = graph};
    npu_status status = npu_scope_run(&scratch, scope->err, check_graph, &p);
    npu_arena_free(&scratch);
    if (status != NPU_OK && p.part) {
        const char *name = name_of_part(&p);
        if (name)
            npu_error_context(scope->err, "IR %s %zu ('%s')", p.part, p.index, name);
        else
            npu_error_context(scope->err, "IR %s %zu", p.part, p.index);
    }
    npu_check(scope, status);
}
