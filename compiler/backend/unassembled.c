#include "compiler/backend/unassembled.h"

#include <string.h>

#include "compiler/ir/term.h"

static bool copies_out_whole(const npu_ir_graph *graph, const npu_ir_op *op, int64_t room)
{
    if (op->kind != NPU_IR_MAP || op->input_count != 1)
        return false;
    const npu_ir_buffer *from = &graph->buffers.items[op->inputs->buffer];
    const npu_ir_buffer *to = &graph->buffers.items[op->output.buffer];
    return from->kind == NPU_IR_TEMPORARY && from->placement == NPU_IR_ANYWHERE &&
           to->kind == NPU_IR_OUTPUT && !to->is_state && !strcmp(from->name, to->name) &&
           from->type == to->type && npu_ir_only_loads(&op->result, to->type) &&
           from->count == to->count && npu_access_covers(graph, op, &op->output) &&
           npu_same_elements(op, op->inputs, &op->output) &&
           to->count * npu_dtype_bytes(to->type) > room;
}

static const npu_ir_graph *without_copy(npu_scope *scope, const npu_ir_graph *graph, size_t copy)
{
    const npu_ir_op *ops = graph->ops.items;
    npu_workload direct = npu_workload_start(scope, graph);
    for (size_t o = 0; o < graph->ops.count; o++) {
        if (o == copy)
            continue;
        npu_workload_add(scope, &direct, &ops[o], 0);
        npu_ir_op *op = NPU_END(direct.graph.ops) - 1;
        for (int i = -1; i < op->input_count; i++) {
            npu_ir_access *access = i < 0 ? &op->output : &op->inputs[i];
            if (access->buffer == ops[copy].inputs->buffer)
                access->buffer = ops[copy].output.buffer;
        }
    }
    return npu_copy(scope, &direct.graph, 1, sizeof direct.graph);
}

/* Assembled in external memory, it would go out, come back and go out again. Written directly, each
 * run of results takes whole requests. */
static bool is_cheaper_directly(const npu_ir_graph *graph, const npu_ir_op *copy)
{
    enum { TRIPS = 3 };
    const npu_ir_buffer *buffer = &graph->buffers.items[copy->output.buffer];
    int64_t element = npu_dtype_bytes(buffer->type);
    double direct = 0;
    for (const npu_ir_op *op = graph->ops.items; op < copy; op++)
        if (op->output.buffer == copy->inputs->buffer)
            direct += (double)npu_needed_bytes(graph, op, NPU_OUTPUT) *
                      (1 + NPU_EXT_REQUEST_BYTES / (double)(npu_output_runs(op).length * element));
    return direct < (double)(TRIPS * buffer->count * element);
}

const npu_ir_graph *npu_skip_assembly(npu_scope *scope, const npu_ir_graph *graph, int64_t room,
                                      npu_decision *assembles)
{
    for (size_t o = graph->ops.count; o-- > 0;) {
        if (!copies_out_whole(graph, &graph->ops.items[o], room))
            continue;
        if (*assembles == NPU_UNDECIDED)
            *assembles = is_cheaper_directly(graph, &graph->ops.items[o]) ? NPU_NO : NPU_YES;
        if (*assembles == NPU_NO)
            graph = without_copy(scope, graph, o);
    }
    return graph;
}
