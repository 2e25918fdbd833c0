#include "compiler/backend/hoist.h"

#include <string.h>

#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"

typedef struct {
    npu_scope *scope;
    npu_workload work;
    size_t first_copy; /* of the current loop, among the work's ops */
    int64_t room;
} hoister;

/* Only these operands are read without overlap, so that a copy can walk them in the same way. */
static bool can_hoist(const npu_ir_graph *graph, const npu_ir_op *op, int operand)
{
    const npu_ir_access *access = npu_op_access(op, operand);
    return access && !access->choice_stride &&
           !(npu_has_table(op) && operand >= NPU_IR_CONTRACT_INPUTS) &&
           graph->buffers.items[access->buffer].kind == NPU_IR_CONSTANT &&
           (op->kind == NPU_IR_MAP || (op->kind == NPU_IR_CONTRACT && operand != NPU_IR_A)) &&
           !npu_access_is_padded(op, access) &&
           npu_needed_bytes(graph, op, operand) * 2 >=
               (npu_access_span(access, 0).end - access->offset) *
                   npu_dtype_bytes(graph->buffers.items[access->buffer].type);
}

static bool is_same_copy(const npu_ir_op *a, const npu_ir_op *b)
{
    const npu_ir_access *x = a->inputs, *y = b->inputs;
    return x->buffer == y->buffer && x->offset == y->offset && x->rank == y->rank &&
           memcmp(x->axes, y->axes, (size_t)x->rank * sizeof *x->axes) == 0 &&
           memcmp(x->axis, y->axis, sizeof x->axis) == 0 &&
           memcmp(x->step, y->step, sizeof x->step) == 0 &&
           memcmp(a->extent, b->extent, sizeof a->extent) == 0;
}

/* The temporary that holds the operand, or else its own buffer. */
static int32_t hoist(hoister *h, const npu_ir_op *op, int operand, int32_t region, int32_t epoch)
{
    npu_ir_graph *graph = &h->work.graph;
    npu_slice copy;
    npu_slice_copy(&copy, graph, op, operand, -1, (npu_range){0, 0});
    for (size_t o = h->first_copy; o < graph->ops.count; o++)
        if (is_same_copy(&graph->ops.items[o], &copy.op))
            return graph->ops.items[o].output.buffer;
    npu_ir_buffer twin = graph->buffers.items[op->inputs[operand].buffer];
    npu_range span = npu_access_span(copy.inputs, 0);
    int64_t bytes = (span.end - span.begin) * npu_dtype_bytes(twin.type);
    if (bytes > h->room)
        return op->inputs[operand].buffer;
    h->room -= bytes;
    copy.op.region = region;
    copy.op.output.buffer = (int32_t)graph->buffers.count;
    NPU_PUSH(h->scope, &graph->buffers,
             (npu_ir_buffer){twin.name, NPU_IR_TEMPORARY, twin.type, .count = twin.count});
    npu_workload_add(h->scope, &h->work, &copy.op, epoch);
    return copy.op.output.buffer;
}

/* The ops [first, last]. Those in a branch are left, since it may never be taken. */
static void add_loop(hoister *h, const npu_workload *from, size_t first, size_t last)
{
    npu_ir_op *ops =
        npu_copy(h->scope, from->graph.ops.items + first, last + 1 - first, sizeof *ops);
    h->first_copy = h->work.graph.ops.count;
    for (npu_ir_op *op = ops; op <= ops + (last - first); op++) {
        if (op->kind == NPU_IR_BEGIN && !npu_ir_is_loop(op))
            op += npu_ir_partner(op) - op;
        op->inputs = npu_copy(h->scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
        for (int i = 0; i < op->input_count; i++)
            if (can_hoist(&from->graph, op, i))
                op->inputs[i].buffer = hoist(h, op, i, ops->region, from->epochs.items[first]);
    }
    for (size_t o = first; o <= last; o++)
        npu_workload_add(h->scope, &h->work, &ops[o - first], from->epochs.items[o]);
}

npu_workload npu_hoist_loads(npu_scope *scope, const npu_workload *work, int64_t room)
{
    const npu_ir_op *ops = work->graph.ops.items;
    size_t o = 0;
    while (o < work->graph.ops.count && !npu_ir_is_loop(&ops[o]))
        o++;
    if (o == work->graph.ops.count)
        return *work;
    hoister h = {scope, .work = npu_workload_start(scope, &work->graph)};
    for (o = 0; o < work->graph.ops.count; o++) {
        size_t last = npu_ir_is_loop(&ops[o]) ? (size_t)(npu_ir_partner(&ops[o]) - ops) : o;
        h.room = room;
        if (last > o)
            add_loop(&h, work, o, last);
        else
            npu_workload_add(scope, &h.work, &ops[o], work->epochs.items[o]);
        o = last;
    }
    h.work.barriers = work->barriers;
    npu_workload_trim(scope, &h.work);
    return h.work;
}

static bool repeats_mask(const npu_ir_graph *graph, const npu_ir_op *op)
{
    const npu_ir_access *mask = op->kind == NPU_IR_ATTEND ? npu_op_access(op, NPU_IR_MASK) : NULL;
    if (!mask || mask->choice_stride || npu_access_is_padded(op, mask) ||
        graph->buffers.items[mask->buffer].kind != NPU_IR_CONSTANT)
        return false;
    int64_t points = 1, repeats = 1;
    for (int d = 0; d < op->rank; d++) {
        if (npu_ir_stride(mask, d))
            points *= op->extent[d];
        else if (d < npu_ir_dim_of(op, NPU_IR_HEADS))
            repeats *= op->extent[d];
    }
    npu_range span = npu_access_span(mask, 0);
    return repeats > 2 && points == span.end - span.begin;
}

const npu_workload *npu_hoist_masks(npu_scope *scope, const npu_workload *work, int64_t room)
{
    const npu_ir_op *ops = work->graph.ops.items;
    size_t o = 0;
    while (o < work->graph.ops.count && !repeats_mask(&work->graph, &ops[o]))
        o++;
    if (o == work->graph.ops.count)
        return work;
    hoister h = {scope, .work = npu_workload_start(scope, &work->graph)};
    for (o = 0; o < work->graph.ops.count; o++) {
        npu_ir_op op = ops[o];
        if (repeats_mask(&work->graph, &op)) {
            h.room = room;
            h.first_copy = h.work.graph.ops.count;
            op.inputs = npu_copy(scope, op.inputs, (size_t)op.input_count, sizeof *op.inputs);
            op.inputs[NPU_IR_MASK].buffer =
                hoist(&h, &op, NPU_IR_MASK, op.region, work->epochs.items[o]);
        }
        npu_workload_add(scope, &h.work, &op, work->epochs.items[o]);
    }
    h.work.barriers = work->barriers;
    npu_workload_trim(scope, &h.work);
    return npu_copy(scope, &h.work, 1, sizeof h.work);
}
