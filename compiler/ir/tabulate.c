#include "compiler/ir/tabulate.h"

#include <string.h>

#include "compiler/ir/constant.h"
#include "compiler/ir/term.h"

/* A lookup moves data for about as long as this many terms take. */
enum { LOOKUP_TERMS = 4 };
/* Terms over all elements that it must save, to pay for the table on a large array. */
#define LEAST_SAVING 300000.0

static bool is_byte(const npu_ir_graph *graph, const npu_ir_access *access)
{
    return npu_dtype_bytes(graph->buffers.items[access->buffer].type) == 1;
}

static bool gains(const npu_ir_graph *graph, const npu_ir_op *op)
{
    if (op->kind != NPU_IR_MAP || op->input_count != 1 || !is_byte(graph, &op->inputs[0]) ||
        !is_byte(graph, &op->output))
        return false;
    if (npu_ir_has_traps(&op->result)) /* for a byte that the data may never hold */
        return false;
    double saving = -LOOKUP_TERMS;
    for (int t = 0; t < op->result.count; t++)
        saving += npu_ir_term_info(op->result.terms[t].kind)->operands > 0;
    for (int d = 0; d < op->rank; d++)
        saving *= (double)op->extent[d];
    return saving >= LEAST_SAVING;
}

static npu_ir_access add_table(npu_scope *scope, npu_ir_graph *graph, npu_ir_buffer buffer)
{
    npu_ir_access access = {.buffer = (int32_t)graph->buffers.count,
                            .rank = 1,
                            .axes = {{NPU_IR_LOOKUP_ENTRIES, 1, 0}}};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    buffer.count = NPU_IR_LOOKUP_ENTRIES;
    NPU_PUSH(scope, &graph->buffers, buffer);
    return access;
}

/* Returns the map that fills the table, and makes `op` the lookup. */
static npu_ir_op split(npu_scope *scope, npu_ir_graph *graph, npu_ir_op *op)
{
    uint8_t *bytes = NPU_NEW(scope, uint8_t, NPU_IR_LOOKUP_ENTRIES);
    for (int i = 0; i < NPU_IR_LOOKUP_ENTRIES; i++)
        bytes[i] = (uint8_t)i;
    npu_dtype from = graph->buffers.items[op->inputs[0].buffer].type;
    npu_ir_buffer result = graph->buffers.items[op->output.buffer];
    npu_ir_access all = add_table(scope, graph,
                                  (npu_ir_buffer){.name = "every byte",
                                                  .kind = NPU_IR_CONSTANT,
                                                  .type = from,
                                                  .constant = npu_ir_constant_borrow(
                                                      scope, from, NPU_IR_LOOKUP_ENTRIES, bytes)});
    npu_ir_access table = add_table(
        scope, graph,
        (npu_ir_buffer){.name = npu_format(scope, "%s table", result.name), .type = result.type});

    npu_ir_op fill = {.kind = NPU_IR_MAP,
                      .region = op->region,
                      .rank = 1,
                      .extent = {NPU_IR_LOOKUP_ENTRIES},
                      .output = table,
                      .inputs = npu_copy(scope, &all, 1, sizeof all),
                      .input_count = 1,
                      .out_zero = op->out_zero,
                      .result = op->result};
    fill.output.axis[0] = fill.inputs[0].axis[0] = 0;
    fill.output.step[0] = fill.inputs[0].step[0] = 1;

    op->kind = NPU_IR_GATHER;
    op->inputs = npu_copy(scope, (npu_ir_access[]){table, op->inputs[0]}, 2, sizeof table);
    op->input_count = 2;
    op->indexed_axis = op->out_zero = 0;
    op->result = (npu_ir_expr){0};
    return fill;
}

void npu_ir_tabulate(npu_scope *scope, npu_ir_graph *graph)
{
    size_t count = graph->ops.count;
    size_t tables = 0;
    for (size_t o = 0; o < count; o++)
        tables += gains(graph, &graph->ops.items[o]);
    if (!tables)
        return;
    npu_ir_op *ops = NPU_NEW(scope, npu_ir_op, count + tables);
    npu_ir_op *next = ops;
    for (npu_ir_op *op = graph->ops.items; op < graph->ops.items + count; op++) {
        if (gains(graph, op))
            *next++ = split(scope, graph, op);
        *next++ = *op;
    }
    graph->ops.items = ops;
    graph->ops.count = graph->ops.capacity = count + tables;
}
