#include "compiler/ir/tabulate.h"

#include <string.h>

#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/term.h"

static npu_dtype type_of(const npu_ir_graph *graph, const npu_ir_access *access)
{
    return graph->buffers.items[access->buffer].type;
}

static int operations_of(const npu_ir_expr *expr)
{
    int count = 0;
    for (int t = 0; t < expr->count; t++)
        count += npu_ir_term_info(expr->terms[t].kind)->operands > 0;
    return count;
}

/* One that might trap is left alone, since that may be for a byte that the data never holds. */
static bool maps_bytes(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return op->kind == NPU_IR_MAP && op->input_count == 1 &&
           npu_dtype_bytes(type_of(graph, op->inputs)) == 1 &&
           npu_dtype_bytes(type_of(graph, &op->output)) == 1 && operations_of(&op->result) &&
           !npu_ir_has_traps(&op->result);
}

static npu_ir_access whole_table(int32_t buffer)
{
    npu_ir_access access = {.buffer = buffer, .rank = 1, .axes = {{NPU_IR_LOOKUP_ENTRIES, 1, 0}}};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    return access;
}

/* Returns whether each byte gives itself. */
static bool fill_table(npu_scope *scope, uint8_t *table, const npu_ir_graph *graph,
                       const npu_ir_op *op)
{
    uint8_t every_byte[NPU_IR_LOOKUP_ENTRIES];
    for (int i = 0; i < NPU_IR_LOOKUP_ENTRIES; i++)
        every_byte[i] = (uint8_t)i;
    npu_ir_buffer buffers[] = {
        {.type = type_of(graph, op->inputs), .count = NPU_IR_LOOKUP_ENTRIES},
        {.type = type_of(graph, &op->output), .count = NPU_IR_LOOKUP_ENTRIES}};
    npu_ir_access input = whole_table(0);
    input.axis[0] = 0;
    input.step[0] = 1;
    npu_ir_op fill = {.kind = NPU_IR_MAP,
                      .rank = 1,
                      .extent = {NPU_IR_LOOKUP_ENTRIES},
                      .output = input,
                      .inputs = &input,
                      .input_count = 1,
                      .out_zero = op->out_zero,
                      .result = op->result};
    fill.output.buffer = 1;
    npu_ir_interpret_op(scope, &(npu_ir_graph){.buffers = {buffers, 2, 2}}, &fill,
                        (void *[]){every_byte, table});
    return memcmp(table, every_byte, sizeof every_byte) == 0;
}

/* The buffers from `first_table` on are the tables so far. */
static int32_t buffer_for(npu_scope *scope, npu_ir_graph *graph, size_t first_table,
                          const npu_ir_op *op, const uint8_t *table)
{
    npu_ir_buffer result = graph->buffers.items[op->output.buffer];
    for (size_t b = first_table; b < graph->buffers.count; b++) {
        const npu_ir_buffer *known = &graph->buffers.items[b];
        if (known->type == result.type &&
            !memcmp(npu_ir_constant_bytes(scope, known->constant), table, NPU_IR_LOOKUP_ENTRIES))
            return (int32_t)b;
    }
    npu_ir_buffer buffer = {
        npu_format(scope, "%s table", result.name), NPU_IR_CONSTANT, result.type,
        NPU_IR_LOOKUP_ENTRIES,
        .constant = npu_ir_constant_borrow(scope, result.type, NPU_IR_LOOKUP_ENTRIES,
                                           npu_copy(scope, table, NPU_IR_LOOKUP_ENTRIES, 1))};
    NPU_PUSH(scope, &graph->buffers, buffer);
    return (int32_t)graph->buffers.count - 1;
}

/* A lookup takes as long as one operation, but a product can do it on its results. */
static bool gains(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return operations_of(&op->result) > 1 ||
           (op > graph->ops.items && op[-1].kind == NPU_IR_CONTRACT && op[-1].region == op->region);
}

void npu_ir_tabulate(npu_scope *scope, npu_ir_graph *graph)
{
    size_t first_table = graph->buffers.count;
    for (npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        uint8_t table[NPU_IR_LOOKUP_ENTRIES];
        if (!maps_bytes(graph, op))
            continue;
        if (fill_table(scope, table, graph, op) &&
            type_of(graph, op->inputs) == type_of(graph, &op->output)) {
            npu_ir_term load = {.kind = NPU_IR_LOAD};
            op->result = (npu_ir_expr){npu_copy(scope, &load, 1, sizeof load), 1};
            op->out_zero = 0;
        } else if (gains(graph, op)) {
            npu_ir_access inputs[] = {whole_table(buffer_for(scope, graph, first_table, op, table)),
                                      op->inputs[0]};
            op->kind = NPU_IR_GATHER;
            op->inputs = npu_copy(scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
            op->input_count = NPU_COUNT(inputs);
            op->indexed_axis = op->out_zero = 0;
            op->result = (npu_ir_expr){0};
        }
    }
}
