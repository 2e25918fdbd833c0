#include "compiler/backend/slice.h"

#include <stdlib.h>

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"

const npu_ir_access *npu_op_access(const npu_ir_op *op, int operand)
{
    if (operand == NPU_OUTPUT)
        return &op->output;
    return operand < op->input_count && op->inputs[operand].buffer != NPU_IR_NONE
               ? &op->inputs[operand]
               : NULL;
}

static npu_ir_access *changeable_access(npu_ir_op *op, int operand)
{
    if (!npu_op_access(op, operand))
        return NULL;
    return operand == NPU_OUTPUT ? &op->output : &op->inputs[operand];
}

npu_ir_access *npu_slice_access(npu_slice *slice, int operand)
{
    return changeable_access(&slice->op, operand);
}

static npu_range reached(const npu_ir_op *op, const npu_ir_access *access, int axis)
{
    npu_ir_range range = {0, access->axes[axis].size - 1};
    if (op->kind != NPU_IR_CALL && axis != npu_ir_indexed_axis(op, access))
        npu_ir_index_range(&range, op, access, axis);
    return (npu_range){npu_max(range.low, 0), npu_min(range.high + 1, access->axes[axis].size)};
}

static void tighten(const npu_ir_op *op, npu_ir_access *access)
{
    for (int a = 0; a < access->rank; a++) {
        npu_ir_axis *axis = &access->axes[a];
        npu_range range = reached(op, access, a);
        if (npu_range_is_empty(range))
            range = (npu_range){0, 0};
        access->offset += range.begin * axis->stride;
        axis->origin -= range.begin;
        axis->size = range.end - range.begin;
    }
}

void npu_slice_op(npu_slice *slice, const npu_ir_op *op, int d, npu_range range)
{
    slice->op = *op;
    slice->op.inputs = slice->inputs;
    for (int i = 0; i < op->input_count; i++)
        slice->inputs[i] = op->inputs[i];
    if (d >= 0)
        slice->op.extent[d] = range.end - range.begin;
    if (op->kind == NPU_IR_ATTEND && d == npu_ir_dim_of(op, NPU_IR_QUERIES))
        slice->op.attention.first += range.begin;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        npu_ir_access *access = npu_slice_access(slice, i);
        if (!access)
            continue;
        if (d >= 0 && access->axis[d] != NPU_IR_NONE)
            access->axes[access->axis[d]].origin += range.begin * access->step[d];
        tighten(&slice->op, access);
    }
}

npu_range npu_slice_span(const npu_ir_op *op, int operand, int d, npu_range range)
{
    const npu_ir_access *access = npu_op_access(op, operand);
    npu_ir_range indices[NPU_MAX_RANK];
    for (int a = 0; a < access->rank; a++)
        indices[a] = (npu_ir_range){access->axes[a].origin, access->axes[a].origin};
    for (int k = 0; k < op->rank; k++) {
        if (access->axis[k] == NPU_IR_NONE)
            continue;
        int64_t first = access->step[k] * (k == d ? range.begin : 0);
        int64_t last = access->step[k] * ((k == d ? range.end : op->extent[k]) - 1);
        indices[access->axis[k]].low += npu_min(first, last);
        indices[access->axis[k]].high += npu_max(first, last);
    }
    int indexed = npu_ir_indexed_axis(op, access);
    npu_range span = {access->offset, access->offset + 1};
    for (int a = 0; a < access->rank; a++) {
        int64_t top = access->axes[a].size - 1;
        int64_t low = a == indexed ? 0 : npu_max(indices[a].low, 0);
        int64_t high = a == indexed ? top : npu_min(indices[a].high, top);
        if (low > high)
            return (npu_range){0, 0};
        span.begin += low * access->axes[a].stride;
        span.end += high * access->axes[a].stride;
    }
    return span;
}

void npu_slice_copy(npu_slice *slice, const npu_ir_graph *graph, const npu_ir_op *op, int operand,
                    int d, npu_range range)
{
    static const npu_ir_term LOADS[] = {{.kind = NPU_IR_LOAD}, {.kind = NPU_IR_FLOAD}};
    npu_ir_access access = *npu_op_access(op, operand);
    bool is_float = npu_dtype_is_float(graph->buffers.items[access.buffer].type);
    npu_ir_op copy = {.kind = NPU_IR_MAP,
                      .region = op->region,
                      .rank = op->rank,
                      .output = access,
                      .inputs = &access,
                      .input_count = 1,
                      .result = {(npu_ir_term *)&LOADS[is_float], 1}};
    for (int k = 0; k < op->rank; k++)
        copy.extent[k] = npu_ir_stride(&access, k) ? op->extent[k] : 1;
    npu_slice_op(slice, &copy, d, range);
}

npu_range npu_share(int64_t extent, int64_t index, int64_t count)
{
    return (npu_range){npu_ceil_div(extent * index, count),
                       npu_ceil_div(extent * (index + 1), count)};
}

npu_range npu_access_span(const npu_ir_access *access, int64_t period)
{
    npu_range span = {period ? access->offset % period : access->offset, 0};
    span.end = span.begin + 1;
    for (int a = 0; a < access->rank; a++) {
        const npu_ir_axis *axis = &access->axes[a];
        if (!axis->size)
            return (npu_range){0, 0};
        if (!period || axis->stride % period)
            span.end += (axis->size - 1) * axis->stride;
    }
    return period && span.end > period ? (npu_range){0, period} : span;
}

int64_t npu_access_compact(npu_ir_access *access)
{
    int64_t count = 1;
    access->offset = 0;
    for (unsigned left = (1u << access->rank) - 1; left;) {
        int next = __builtin_ctz(left);
        for (int a = next; a < access->rank; a++)
            if (left >> a & 1 && access->axes[a].stride < access->axes[next].stride)
                next = a;
        left &= ~(1u << next);
        access->axes[next].stride = count;
        count *= access->axes[next].size;
    }
    return count;
}

bool npu_access_is_padded(const npu_ir_op *op, const npu_ir_access *access)
{
    for (int a = 0; a < access->rank; a++)
        if (!npu_ir_stays_inside(op, access, a))
            return true;
    return false;
}

bool npu_access_covers(const npu_ir_graph *graph, const npu_ir_op *op, const npu_ir_access *access)
{
    npu_ir_access dense = *access;
    int64_t count = graph->buffers.items[access->buffer].count;
    return !access->offset && !npu_access_is_padded(op, access) &&
           npu_access_compact(&dense) == count && npu_access_span(access, 0).end == count;
}

int64_t npu_access_first(const npu_ir_access *access)
{
    int64_t element = access->offset;
    for (int a = 0; a < access->rank; a++)
        element += access->axes[a].origin * access->axes[a].stride;
    return element;
}

int npu_outermost_of(const npu_ir_op *op, const npu_ir_access *access)
{
    int outermost = -1;
    int64_t longest = 0;
    for (int d = 0; d < op->rank; d++) {
        int64_t stride = llabs(npu_ir_stride(access, d));
        if (op->extent[d] > 1 && stride > longest) {
            outermost = d;
            longest = stride;
        }
    }
    return outermost;
}

npu_result_runs npu_output_runs(const npu_ir_op *op)
{
    int64_t strides[NPU_IR_MAX_DIMS];
    unsigned apart = 0;
    for (int d = 0; d < op->rank; d++) {
        strides[d] = llabs(npu_ir_stride(&op->output, d));
        apart |= (unsigned)(op->extent[d] > 1) << d;
    }
    npu_result_runs runs = {npu_ir_take_run(&apart, op->extent, strides, 1), INT64_MAX};
    for (; apart; apart &= apart - 1)
        if (strides[__builtin_ctz(apart)] > runs.length)
            runs.pitch = npu_min(runs.pitch, strides[__builtin_ctz(apart)]);
    return runs;
}

/* How many indices of the axis the op can take, were they all different. */
static double indices_taken(const npu_ir_op *op, const npu_ir_access *access, int axis)
{
    bool indexed = axis == npu_ir_indexed_axis(op, access);
    double points = 1;
    for (int d = 0; d < op->rank; d++)
        if (indexed ? npu_ir_moves(op, &op->inputs[1], d) : access->axis[d] == axis)
            points *= (double)op->extent[d];
    return points;
}

int64_t npu_needed_bytes(const npu_ir_graph *graph, const npu_ir_op *op, int operand)
{
    const npu_ir_access *access = npu_op_access(op, operand);
    const npu_ir_buffer *buffer = &graph->buffers.items[access->buffer];
    double elements = 1;
    for (int a = 0; a < access->rank; a++) {
        npu_range range = reached(op, access, a);
        double reach = (double)npu_max(0, range.end - range.begin);
        double taken = indices_taken(op, access, a);
        if (access->axes[a].stride)
            elements *= taken < reach ? taken : reach;
    }
    return (elements < (double)buffer->count ? (int64_t)elements : buffer->count) *
           npu_dtype_bytes(buffer->type);
}

bool npu_same_elements(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b)
{
    for (int d = 0; d < op->rank; d++)
        if (op->extent[d] > 1 && npu_ir_stride(a, d) != npu_ir_stride(b, d))
            return false;
    return npu_access_first(a) == npu_access_first(b);
}

bool npu_match_dims(int *dims, const npu_ir_op *op, const npu_ir_access *known,
                    const npu_ir_op *later, const npu_ir_access *read)
{
    unsigned unmatched = 0;
    for (int m = 0; m < later->rank; m++)
        unmatched |= (unsigned)(later->extent[m] > 1) << m;
    for (int d = 0; d < op->rank; d++) {
        dims[d] = -1;
        if (op->extent[d] == 1 || !npu_ir_stride(known, d))
            continue;
        for (int m = 0; m < later->rank; m++)
            if (unmatched >> m & 1 && later->extent[m] == op->extent[d] &&
                npu_ir_stride(read, m) == npu_ir_stride(known, d))
                dims[d] = m;
        if (dims[d] < 0)
            return false;
        unmatched &= ~(1u << dims[d]);
    }
    return !unmatched && npu_access_first(read) == npu_access_first(known);
}

npu_ir_access npu_access_in_loops(const npu_ir_op *op, const int *dims, const npu_ir_access *access)
{
    npu_ir_access moved = *access;
    for (int d = 0; d < NPU_IR_MAX_DIMS; d++) {
        bool moves = d < op->rank && dims[d] >= 0;
        moved.axis[d] = (int8_t)(moves ? access->axis[dims[d]] : NPU_IR_NONE);
        moved.step[d] = moves ? access->step[dims[d]] : 0;
    }
    return moved;
}

npu_range npu_range_hull(npu_range a, npu_range b)
{
    if (npu_range_is_empty(a) || npu_range_is_empty(b))
        return npu_range_is_empty(a) ? b : a;
    return (npu_range){npu_min(a.begin, b.begin), npu_max(a.end, b.end)};
}

bool npu_ranges_meet(npu_range a, npu_range b)
{
    return npu_max(a.begin, b.begin) < npu_min(a.end, b.end);
}

npu_workload npu_workload_start(npu_scope *scope, const npu_ir_graph *graph)
{
    npu_workload work = {.graph = *graph};
    work.graph.buffers.items =
        npu_copy(scope, graph->buffers.items, graph->buffers.count, sizeof(npu_ir_buffer));
    work.graph.buffers.capacity = graph->buffers.count;
    work.graph.ops.items = NPU_NEW(scope, npu_ir_op, graph->ops.count);
    work.graph.ops.capacity = graph->ops.count;
    work.graph.ops.count = 0;
    return work;
}

void npu_workload_add(npu_scope *scope, npu_workload *work, const npu_ir_op *op, int32_t epoch)
{
    npu_ir_op copy = *op;
    copy.inputs = npu_copy(scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    NPU_PUSH(scope, &work->graph.ops, copy);
    NPU_PUSH(scope, &work->epochs, epoch);
}

void npu_workload_trim(npu_scope *scope, npu_workload *work)
{
    npu_ir_graph *graph = &work->graph;
    npu_range *used = NPU_NEW(scope, npu_range, graph->buffers.count);
    for (size_t at = 0; at < graph->ops.count * NPU_OPERANDS; at++) {
        const npu_ir_access *access =
            npu_op_access(&graph->ops.items[at / NPU_OPERANDS], (int)(at % NPU_OPERANDS));
        if (access)
            used[access->buffer] = npu_range_hull(used[access->buffer], npu_access_span(access, 0));
    }
    for (size_t at = 0; at < graph->ops.count * NPU_OPERANDS; at++) {
        npu_ir_access *access =
            changeable_access(&graph->ops.items[at / NPU_OPERANDS], (int)(at % NPU_OPERANDS));
        if (access && graph->buffers.items[access->buffer].kind == NPU_IR_TEMPORARY)
            access->offset = npu_max(0, access->offset - used[access->buffer].begin);
    }
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (graph->buffers.items[b].kind == NPU_IR_TEMPORARY)
            graph->buffers.items[b].count = used[b].end - used[b].begin;
}
