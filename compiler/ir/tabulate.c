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

/* One that might trap is left alone, since that may be for a byte that the data never holds. */
static bool maps_bytes(const npu_ir_graph *graph, const npu_ir_op *op, int input_count)
{
    return op->kind == NPU_IR_MAP && op->input_count == input_count &&
           is_byte(graph, &op->inputs[0]) && is_byte(graph, &op->output) &&
           !npu_ir_has_traps(&op->result);
}

/* Of `count` ops with one loop nest, which would become one lookup. */
static bool gains(const npu_ir_op *ops, int count)
{
    double saving = -LOOKUP_TERMS;
    for (const npu_ir_op *op = ops; op < ops + count; op++)
        for (int t = 0; t < op->result.count; t++)
            saving += npu_ir_term_info(op->result.terms[t].kind)->operands > 0;
    for (int d = 0; d < ops->rank; d++)
        saving *= (double)ops->extent[d];
    return saving >= LEAST_SAVING;
}

static bool is_same_access(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b)
{
    size_t dims = (size_t)op->rank;
    return a->buffer == b->buffer && a->rank == b->rank && a->offset == b->offset &&
           a->pad == b->pad && a->choice_stride == b->choice_stride &&
           !memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) &&
           !memcmp(a->axis, b->axis, dims * sizeof *a->axis) &&
           !memcmp(a->step, b->step, dims * sizeof *a->step);
}

/* Whether `first` and the op after it are f(x, g(x)), as a quantized SiLU is, and nothing else
 * needs g(x). `uses` counts each buffer's reads and writes. */
static bool is_gated_pair(const npu_ir_graph *graph, const npu_ir_op *first, const int32_t *uses)
{
    const npu_ir_op *second = first + 1;
    if (second == NPU_END(graph->ops) || !maps_bytes(graph, first, 1) ||
        !maps_bytes(graph, second, 2) || first->rank != second->rank ||
        memcmp(first->extent, second->extent, (size_t)first->rank * sizeof *first->extent) != 0)
        return false;
    int32_t gate = first->output.buffer;
    int place = second->inputs[1].buffer == gate;
    return graph->buffers.items[gate].kind == NPU_IR_TEMPORARY && uses[gate] == 2 &&
           is_same_access(first, &second->inputs[place], &first->output) &&
           is_same_access(first, &second->inputs[!place], &first->inputs[0]);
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

static npu_ir_access add_every_byte(npu_scope *scope, npu_ir_graph *graph, npu_dtype type)
{
    uint8_t *bytes = NPU_NEW(scope, uint8_t, NPU_IR_LOOKUP_ENTRIES);
    for (int i = 0; i < NPU_IR_LOOKUP_ENTRIES; i++)
        bytes[i] = (uint8_t)i;
    return add_table(scope, graph,
                     (npu_ir_buffer){.name = "every byte",
                                     .kind = NPU_IR_CONSTANT,
                                     .type = type,
                                     .constant = npu_ir_constant_borrow(
                                         scope, type, NPU_IR_LOOKUP_ENTRIES, bytes)});
}

static npu_ir_access along(npu_ir_access table)
{
    table.axis[0] = 0;
    table.step[0] = 1;
    return table;
}

/* Adds an op that does for the entries of tables what `op` does for its inputs, and gives its
 * table. */
static npu_ir_access fill_table(npu_scope *scope, npu_ir_graph *graph, const npu_ir_op *op,
                                const npu_ir_access *tables)
{
    npu_ir_buffer result = graph->buffers.items[op->output.buffer];
    npu_ir_access table = add_table(
        scope, graph,
        (npu_ir_buffer){.name = npu_format(scope, "%s table", result.name), .type = result.type});
    npu_ir_op fill = {.kind = NPU_IR_MAP,
                      .region = op->region,
                      .rank = 1,
                      .extent = {NPU_IR_LOOKUP_ENTRIES},
                      .output = along(table),
                      .inputs = NPU_NEW(scope, npu_ir_access, (size_t)op->input_count),
                      .input_count = op->input_count,
                      .out_zero = op->out_zero,
                      .result = op->result};
    for (int i = 0; i < op->input_count; i++)
        fill.inputs[i] = along(tables[i]);
    NPU_PUSH(scope, &graph->ops, fill);
    return table;
}

/* Adds the ops that take the place of `count`. */
static void add_lookup(npu_scope *scope, npu_ir_graph *graph, const npu_ir_op *ops, int count)
{
    npu_ir_access x = ops->inputs[0];
    npu_ir_access all = add_every_byte(scope, graph, graph->buffers.items[x.buffer].type);
    npu_ir_access table = fill_table(scope, graph, ops, &all);
    npu_ir_op lookup = ops[count - 1];
    if (count == 2) {
        npu_ir_access tables[] = {all, all};
        tables[lookup.inputs[1].buffer == ops->output.buffer] = table;
        table = fill_table(scope, graph, &lookup, tables);
    }
    lookup.kind = NPU_IR_GATHER;
    lookup.inputs = npu_copy(scope, (npu_ir_access[]){table, x}, 2, sizeof table);
    lookup.input_count = 2;
    lookup.indexed_axis = lookup.out_zero = 0;
    lookup.result = (npu_ir_expr){0};
    NPU_PUSH(scope, &graph->ops, lookup);
}

static const int32_t *count_uses(npu_scope *scope, const npu_ir_graph *graph)
{
    int32_t *uses = NPU_NEW(scope, int32_t, graph->buffers.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        uses[op->output.buffer]++;
        for (int i = 0; i < op->input_count; i++)
            if (op->inputs[i].buffer != NPU_IR_NONE)
                uses[op->inputs[i].buffer]++;
    }
    return uses;
}

void npu_ir_tabulate(npu_scope *scope, npu_ir_graph *graph)
{
    const npu_ir_graph old = *graph;
    const int32_t *uses = count_uses(scope, graph);
    uint8_t *replaced = NPU_NEW(scope, uint8_t, old.ops.count); /* how many, from each op on */
    bool any = false;
    for (size_t o = 0; o < old.ops.count; o++) {
        const npu_ir_op *op = &old.ops.items[o];
        int count = is_gated_pair(graph, op, uses) ? 2 : maps_bytes(graph, op, 1);
        replaced[o] = count && gains(op, count) ? (uint8_t)count : 0;
        any |= replaced[o] != 0;
    }
    if (!any)
        return;
    graph->ops.count = graph->ops.capacity = 0;
    for (size_t o = 0; o < old.ops.count; o += replaced[o] ? replaced[o] : 1)
        if (replaced[o])
            add_lookup(scope, graph, &old.ops.items[o], replaced[o]);
        else
            NPU_PUSH(scope, &graph->ops, old.ops.items[o]);
}
