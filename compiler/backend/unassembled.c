#include "compiler/backend/unassembled.h"

#include <string.h>

#include "compiler/ir/access.h"
#include "compiler/ir/term.h"

static bool copies_out_whole(const npu_ir_graph *graph, const npu_ir_op *op, int64_t room)
{
    if (op->kind != NPU_IR_MAP || op->input_count != 1 || op->rank != 1)
        return false;
    const npu_ir_buffer *from = &graph->buffers.items[op->inputs->buffer];
    const npu_ir_buffer *to = &graph->buffers.items[op->output.buffer];
    return from->kind == NPU_IR_TEMPORARY && from->placement == NPU_IR_ANYWHERE &&
           to->kind == NPU_IR_OUTPUT && !to->is_state && !strcmp(from->name, to->name) &&
           from->type == to->type && npu_ir_only_loads(&op->result, to->type) &&
           from->count == to->count && op->extent[0] == to->count &&
           npu_ir_stride(op->inputs, 0) == 1 && npu_ir_stride(&op->output, 0) == 1 &&
           to->count * npu_dtype_bytes(to->type) > room;
}

static const npu_workload *without_copy(npu_scope *scope, const npu_workload *work, size_t copy)
{
    const npu_ir_op *ops = work->graph.ops.items;
    npu_workload direct = npu_workload_start(scope, &work->graph);
    for (size_t o = 0; o < work->graph.ops.count; o++) {
        if (o == copy)
            continue;
        npu_workload_add(scope, &direct, &ops[o], work->epochs.items[o]);
        npu_ir_op *op = NPU_END(direct.graph.ops) - 1;
        for (int i = -1; i < op->input_count; i++) {
            npu_ir_access *access = i < 0 ? &op->output : &op->inputs[i];
            if (access->buffer == ops[copy].inputs->buffer)
                access->buffer = ops[copy].output.buffer;
        }
    }
    direct.barriers = work->barriers;
    return npu_copy(scope, &direct, 1, sizeof direct);
}

const npu_workload *npu_skip_assembly(npu_scope *scope, const npu_workload *work, int64_t room)
{
    for (size_t o = work->graph.ops.count; o-- > 0;)
        if (copies_out_whole(&work->graph, &work->graph.ops.items[o], room))
            work = without_copy(scope, work, o);
    return work;
}
