#include "compiler/backend/batch_passes.h"

#include "compiler/ir/body.h"

typedef struct {
    const npu_ir_graph *graph;
    int64_t passes;
    bool *varies; /* by buffer: whether the inputs reach it */
} batch;

static void find_varying(const batch *all)
{
    const npu_ir_graph *graph = all->graph;
    for (size_t b = 0; b < graph->buffers.count; b++)
        all->varies[b] =
            graph->buffers.items[b].kind == NPU_IR_INPUT || graph->buffers.items[b].is_state;
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        for (int i = 0; i < op->input_count; i++)
            all->varies[op->output.buffer] |=
                npu_op_access(op, i) && all->varies[op->inputs[i].buffer];
}

static void slice_pass(npu_slice *slice, const batch *all, const npu_ir_op *op, int64_t pass)
{
    int d = npu_outermost_dim(op);
    npu_slice_op(slice, op, d, npu_share(op->extent[d], pass, all->passes));
}

/* Accesses are affine, so the first pass and the last speak for all. */
static bool stays_in_its_part(const batch *all, const npu_ir_op *op, int64_t pass)
{
    npu_slice slice;
    slice_pass(&slice, all, op, pass);
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(&slice.op, i);
        if (!access || !all->varies[access->buffer])
            continue;
        const npu_ir_buffer *buffer = &all->graph->buffers.items[access->buffer];
        npu_range part = npu_share(buffer->count, pass, all->passes),
                  span = npu_access_span(access, 0);
        if (buffer->is_state || buffer->is_near || buffer->count % all->passes ||
            span.begin < part.begin || span.end > part.end)
            return false;
    }
    return true;
}

static bool may_join_a_run(const batch *all, const npu_ir_op *op)
{
    if (op->kind == NPU_IR_CALL || npu_ir_is_control(op) || npu_has_wide_indices(all->graph, op))
        return false;
    int d = npu_outermost_dim(op);
    return !all->varies[op->output.buffer] ||
           (d >= 0 && op->extent[d] % all->passes == 0 && stays_in_its_part(all, op, 0) &&
            stays_in_its_part(all, op, all->passes - 1));
}

/* No op of a body is in one. */
static npu_range longest_run(const batch *all)
{
    const npu_ir_op *ops = all->graph->ops.items;
    npu_range longest = {0, 0}, run = {0, 0};
    for (int64_t o = 0; o < (int64_t)all->graph->ops.count; o++) {
        if (ops[o].kind == NPU_IR_BEGIN)
            o = npu_ir_partner(&ops[o]) - ops;
        run = (npu_range){may_join_a_run(all, &ops[o]) ? run.begin : o + 1, o + 1};
        if (run.end - run.begin > longest.end - longest.begin)
            longest = run;
    }
    return longest;
}

/* By buffer: whether each pass can have its own. */
static const bool *find_inner(npu_scope *scope, const batch *all, npu_range run)
{
    const npu_ir_graph *graph = all->graph;
    bool *is_inner = NPU_NEW(scope, bool, graph->buffers.count);
    for (size_t b = 0; b < graph->buffers.count; b++)
        is_inner[b] = all->varies[b] && graph->buffers.items[b].kind == NPU_IR_TEMPORARY;
    for (int64_t o = 0; o < (int64_t)graph->ops.count; o++)
        for (int i = 0; (o < run.begin || o >= run.end) && i < NPU_OPERANDS; i++)
            if (npu_op_access(&graph->ops.items[o], i))
                is_inner[npu_op_access(&graph->ops.items[o], i)->buffer] = false;
    return is_inner;
}

static void add_pass(npu_scope *scope, npu_workload *work, const batch *all, npu_range run,
                     const bool *is_inner, int64_t pass)
{
    const npu_ir_graph *graph = all->graph;
    int32_t *own = NPU_NEW(scope, int32_t, graph->buffers.count);
    for (size_t b = 0; b < graph->buffers.count; b++) {
        own[b] = (int32_t)(is_inner[b] ? work->graph.buffers.count : b);
        if (is_inner[b])
            NPU_PUSH(scope, &work->graph.buffers, graph->buffers.items[b]);
    }
    for (const npu_ir_op *op = graph->ops.items + run.begin; op < graph->ops.items + run.end;
         op++) {
        if (!all->varies[op->output.buffer])
            continue;
        npu_slice slice;
        slice_pass(&slice, all, op, pass);
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (npu_slice_access(&slice, i))
                npu_slice_access(&slice, i)->buffer = own[npu_slice_access(&slice, i)->buffer];
        npu_workload_add(scope, work, &slice.op, 0);
    }
}

const npu_ir_graph *npu_pass_over_batch(npu_scope *scope, const npu_ir_graph *graph, int64_t passes)
{
    if (passes == 1)
        return graph;
    const batch all = {graph, passes, NPU_NEW(scope, bool, graph->buffers.count)};
    find_varying(&all);
    npu_range run = longest_run(&all);
    if (npu_range_is_empty(run))
        return graph;
    if (passes - 1 > NPU_MOST_ADDED_OPS / (run.end - run.begin))
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "passes over the batch would add more than %d ops",
                  NPU_MOST_ADDED_OPS);
    const bool *is_inner = find_inner(scope, &all, run);
    const npu_ir_op *ops = graph->ops.items;
    npu_workload work = npu_workload_start(scope, graph);
    work.graph.batch_size /= passes;
    for (int64_t o = 0; o < run.end; o++)
        if (o < run.begin || !all.varies[ops[o].output.buffer])
            npu_workload_add(scope, &work, &ops[o], 0);
    for (int64_t pass = 0; pass < passes; pass++)
        add_pass(scope, &work, &all, run, is_inner, pass);
    for (size_t o = (size_t)run.end; o < graph->ops.count; o++)
        npu_workload_add(scope, &work, &ops[o], 0);
    npu_workload_trim(scope, &work);
    return npu_copy(scope, &work.graph, 1, sizeof work.graph);
}
