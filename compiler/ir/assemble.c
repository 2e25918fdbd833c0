#include "compiler/ir/assemble.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/ir/access.h"

typedef struct {
    size_t last_writer;
    int32_t temporary; /* 0 for none, since it comes after the output */
} assembly;

static bool writes_short_runs(const npu_ir_graph *graph, const npu_ir_op *op)
{
    const npu_ir_access *output = &op->output;
    int64_t strides[NPU_IR_MAX_DIMS];
    unsigned outside = 0; /* the dimensions that lead from run to run */
    for (int d = 0; d < op->rank; d++) {
        strides[d] = llabs(npu_ir_stride(output, d));
        outside |= npu_ir_moves(op, output, d) ? 1u << d : 0;
    }
    int64_t run = npu_ir_take_run(&outside, op->extent, strides, 1);
    return outside && op->kind != NPU_IR_SCATTER &&
           run * npu_dtype_bytes(graph->buffers.items[output->buffer].type) < NPU_EXT_REQUEST_BYTES;
}

static npu_ir_op copy_out(npu_scope *scope, const npu_ir_graph *graph, int32_t from, int32_t to,
                          int32_t region)
{
    const npu_ir_buffer *buffer = &graph->buffers.items[to];
    npu_ir_access whole = {.buffer = from, .rank = 1, .axes = {{buffer->count, 1, 0}}, .step = {1}};
    memset(whole.axis + 1, NPU_IR_NONE, sizeof whole.axis - 1);
    npu_ir_term load = {.kind = npu_dtype_is_float(buffer->type) ? NPU_IR_FLOAD : NPU_IR_LOAD};
    npu_ir_op copy = {.kind = NPU_IR_MAP,
                      .region = region,
                      .rank = 1,
                      .extent = {buffer->count},
                      .output = whole,
                      .inputs = npu_copy(scope, &whole, 1, sizeof whole),
                      .input_count = 1,
                      .result = {npu_copy(scope, &load, 1, sizeof load), 1}};
    copy.output.buffer = to;
    return copy;
}

static void redirect(npu_ir_access *access, const assembly *outputs)
{
    if (access->buffer != NPU_IR_NONE && outputs[access->buffer].temporary)
        access->buffer = outputs[access->buffer].temporary;
}

void npu_ir_assemble_outputs(npu_scope *scope, npu_ir_graph *graph)
{
    size_t buffers = graph->buffers.count;
    assembly *outputs = NPU_NEW(scope, assembly, buffers);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        npu_ir_buffer buffer = graph->buffers.items[op->output.buffer];
        assembly *output = &outputs[op->output.buffer];
        output->last_writer = o;
        if (buffer.kind != NPU_IR_OUTPUT || buffer.is_state || output->temporary ||
            !writes_short_runs(graph, op))
            continue;
        buffer.kind = NPU_IR_TEMPORARY;
        output->temporary = (int32_t)graph->buffers.count;
        NPU_PUSH(scope, &graph->buffers, buffer);
    }
    if (graph->buffers.count == buffers)
        return;
    const npu_ir_op *old = graph->ops.items;
    size_t count = graph->ops.count;
    graph->ops.count = graph->ops.capacity = 0;
    for (size_t o = 0; o < count; o++) {
        npu_ir_op op = old[o];
        const assembly *output = &outputs[op.output.buffer];
        redirect(&op.output, outputs);
        for (int i = 0; i < op.input_count; i++)
            redirect(&op.inputs[i], outputs);
        NPU_PUSH(scope, &graph->ops, op);
        if (output->temporary && output->last_writer == o)
            NPU_PUSH(scope, &graph->ops,
                     copy_out(scope, graph, output->temporary, old[o].output.buffer, op.region));
    }
}
