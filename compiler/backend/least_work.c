#include "compiler/backend/least_work.h"

#include "base/math.h"
#include "compiler/backend/expression.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"

/* For each score: the maximum, the exponential and the sum. */
enum { SOFTMAX_OPERATIONS = 3 };

/* Loads and stores are left out, since a better plan might keep their values in registers, and
 * so is a choice, which may be only a predicate. */
static uint64_t arithmetic_of(const npu_ir_expr *expr)
{
    uint64_t count = 0;
    for (int32_t i = 0; i < expr->count; i++)
        count += expr->terms[i].kind > NPU_IR_FREDUCED && expr->terms[i].kind != NPU_IR_TO_BITS &&
                 expr->terms[i].kind != NPU_IR_FROM_BITS && expr->terms[i].kind != NPU_IR_FSELECT;
    return count;
}

static uint64_t lane_operations(const npu_ir_graph *graph, const npu_ir_op *op)
{
    if (op->kind == NPU_IR_ATTEND)
        return SOFTMAX_OPERATIONS * npu_ir_attention_macs(op, 0) /
               (uint64_t)(npu_ir_extent_of(op, NPU_IR_DEPTH) + npu_ir_extent_of(op, NPU_IR_WIDTH));
    uint64_t results = 1, points = 1;
    for (int d = 0; d < op->rank; d++) {
        points *= (uint64_t)op->extent[d];
        results *= op->role[d] == NPU_IR_REDUCED_DIM ? 1 : (uint64_t)op->extent[d];
    }
    uint64_t after = results * arithmetic_of(&op->result);
    /* Windows that overlap can share the extremes of their parts. */
    if (op->kind == NPU_IR_REDUCE && op->input_count == 1 && op->element.count == 1 &&
        (op->combine == NPU_IR_MAX || op->combine == NPU_IR_MIN)) {
        int64_t elements = npu_needed_bytes(graph, op, 0) /
                           npu_dtype_bytes(graph->buffers.items[op->inputs->buffer].type);
        points = (uint64_t)npu_min((int64_t)points, npu_max(elements, 2 * (int64_t)results));
    }
    switch (op->kind) {
    case NPU_IR_CONTRACT: return results + after;
    case NPU_IR_REDUCE:
        return points * arithmetic_of(&op->element) +
               (npu_sums_products(op) ? 0 : points - results) + after;
    case NPU_IR_MAP: return after;
    case NPU_IR_GATHER:
        return npu_dtype_bytes(graph->buffers.items[op->inputs[1].buffer].type) == 1 ? results : 0;
    default: return 0;
    }
}

/* Two accesses may overlap, so only the larger is certain. */
static uint64_t newly_needed(int64_t *counted, const npu_ir_graph *graph, const npu_ir_op *op,
                             int operand)
{
    int64_t *before = &counted[npu_op_access(op, operand)->buffer];
    int64_t more = npu_max(0, npu_needed_bytes(graph, op, operand) - *before);
    *before += more;
    return (uint64_t)more;
}

void npu_count_least_work(npu_scope *scope, npu_region_info *regions, const npu_ir_graph *graph)
{
    int64_t *counted = NPU_NEW(scope, int64_t, graph->buffers.count);
    for (size_t r = 0; r < graph->regions.count; r++)
        regions[r].least = (npu_least_work){0};
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        if (op->kind == NPU_IR_CALL || op->kind == NPU_IR_SCATTER || npu_ir_is_control(op))
            continue;
        npu_least_work *least = &regions[op->region].least;
        uint64_t operations = lane_operations(graph, op);
        least->lane_operations += operations;
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(op, i);
            const npu_ir_buffer *buffer = access ? &graph->buffers.items[access->buffer] : NULL;
            if (!buffer || buffer->kind == NPU_IR_TEMPORARY || buffer->is_state)
                continue;
            uint64_t bytes = newly_needed(counted, graph, op, i);
            least->written_bytes += i == NPU_OUTPUT ? bytes : 0;
            /* DMA can do a copy alone. */
            least->bus_bytes += operations ? bytes : 0;
        }
    }
}
