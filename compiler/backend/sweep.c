#include "compiler/backend/sweep.h"

#include "base/math.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/indirect.h"
#include "compiler/ir/access.h"

enum { INDICES = 1 };

/* A piece takes at most half of the OCM. A table that is this much smaller finds room anyway. */
enum { SMALL_TABLE = 4 };

/* How often a pass reads or writes each index and each element, at worst in external memory. */
enum { TOUCHES = 4 };

typedef struct {
    npu_scope *scope;
    npu_workload *work;
    const npu_ir_op *op;
    int32_t epoch;
} sweep;

static const npu_ir_access *table_of(const npu_ir_op *op)
{
    return op->kind == NPU_IR_GATHER ? op->inputs : &op->output;
}

static npu_dtype type_of(const npu_ir_graph *graph, const npu_ir_access *access)
{
    return graph->buffers.items[access->buffer].type;
}

/* Whether its loops reach all from one row to the next, so that a piece holds nothing else. */
static bool has_dense_rows(const npu_ir_op *op)
{
    const npu_ir_access *table = table_of(op);
    int64_t strides[NPU_IR_MAX_DIMS];
    unsigned moving = 0;
    for (int d = 0; d < op->rank; d++) {
        strides[d] = npu_ir_stride(table, d);
        moving |= (unsigned)npu_ir_moves(op, table, d) << d;
    }
    int64_t row = npu_ir_take_run(&moving, op->extent, strides, 1);
    return !moving && row == table->axes[op->indexed_axis].stride;
}

/* The rows of a piece, or 0 if the op is better left as it is. */
static int64_t piece_rows(const npu_ir_graph *graph, const npu_ir_op *op, const npu_costs *costs)
{
    if ((op->kind != NPU_IR_GATHER && op->kind != NPU_IR_SCATTER) || op->rank > NPU_MAX_RANK ||
        type_of(graph, &op->inputs[INDICES]) != NPU_I32 || npu_access_is_padded(op, op->inputs))
        return 0;
    const npu_ir_axis *axis = &table_of(op)->axes[op->indexed_axis];
    int64_t element = npu_dtype_bytes(type_of(graph, table_of(op)));
    int64_t pitch = axis->stride * element, room = costs->tensor_bytes / 2;
    if (!has_dense_rows(op) || pitch > room || axis->size * pitch * SMALL_TABLE <= room ||
        axis->size > INT32_MAX)
        return 0;
    double rows = 1, points = 1;
    for (int d = 0; d < op->rank; d++) {
        points *= (double)op->extent[d];
        rows *= npu_ir_moves(op, &op->inputs[INDICES], d) ? (double)op->extent[d] : 1;
    }
    int64_t pieces = npu_ceil_div(axis->size, room / pitch);
    double pass_bytes = TOUCHES * (rows * sizeof(int32_t) + points * (double)element);
    double bytes = (double)pieces * pass_bytes + 2 * (double)(axis->size * pitch);
    return npu_estimate_transfers(costs, bytes, 0) + (double)pieces * rows <
                   rows * NPU_INDIRECT_ROW_CYCLES
               ? npu_ceil_div(axis->size, pieces)
               : 0;
}

/* Row-major, in new memory, over the loops of `op` along which `like` moves. */
static npu_ir_access add_temporary(const sweep *s, const npu_ir_op *op, const npu_ir_access *like)
{
    npu_ir_access access = {.buffer = (int32_t)s->work->graph.buffers.count, .rank = op->rank};
    int64_t count = 1;
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    for (int d = op->rank; d-- > 0;) {
        bool moves = npu_ir_moves(op, like, d);
        access.axes[d] = (npu_ir_axis){moves ? op->extent[d] : 1, count, 0};
        access.axis[d] = (int8_t)(moves ? d : NPU_IR_NONE);
        access.step[d] = moves;
        count *= access.axes[d].size;
    }
    npu_ir_buffer buffer = {s->work->graph.buffers.items[s->op->output.buffer].name,
                            NPU_IR_TEMPORARY, type_of(&s->work->graph, like), .count = count};
    NPU_PUSH(s->scope, &s->work->graph.buffers, buffer);
    return access;
}

/* With the loops of `loops`, less those along which the output does not move. */
static void add_map(const sweep *s, const npu_ir_op *loops, npu_ir_access output,
                    const npu_ir_access *inputs, int input_count, const npu_ir_term *terms,
                    int term_count)
{
    npu_ir_op map = {
        .kind = NPU_IR_MAP, .region = s->op->region, .rank = loops->rank, .output = output};
    for (int d = 0; d < map.rank; d++)
        map.extent[d] = npu_ir_moves(loops, &output, d) ? loops->extent[d] : 1;
    map.inputs = npu_copy(s->scope, inputs, (size_t)input_count, sizeof *inputs);
    map.input_count = input_count;
    map.result =
        (npu_ir_expr){npu_copy(s->scope, terms, (size_t)term_count, sizeof *terms), term_count};
    npu_workload_add(s->scope, s->work, &map, s->epoch);
}

static uint8_t load_kind(const sweep *s)
{
    return npu_dtype_is_float(type_of(&s->work->graph, &s->op->output)) ? NPU_IR_FLOAD
                                                                        : NPU_IR_LOAD;
}

/* The indices, counted from a piece's first row. */
static npu_ir_access indices_from(const sweep *s, int64_t first)
{
    const npu_ir_access *indices = &s->op->inputs[INDICES];
    if (!first)
        return *indices;
    npu_ir_term terms[] = {{.kind = NPU_IR_LOAD},
                           {NPU_IR_CONST, .value = (uint32_t)first},
                           {NPU_IR_SUB, .operands = {0, 1}}};
    npu_ir_access shifted = add_temporary(s, s->op, indices);
    add_map(s, s->op, shifted, indices, 1, terms, NPU_COUNT(terms));
    return shifted;
}

/* Runs the op on a copy of some rows. A gather's results go to `gathered`. */
static void add_pass(const sweep *s, int64_t first, int64_t rows, const npu_ir_access *gathered)
{
    npu_ir_op op = *s->op;
    op.inputs = npu_copy(s->scope, op.inputs, (size_t)op.input_count, sizeof *op.inputs);
    op.inputs[INDICES] = indices_from(s, first);
    npu_ir_access *table = gathered ? op.inputs : &op.output;
    npu_ir_axis *axis = &table->axes[op.indexed_axis];
    npu_ir_op loop = {.rank = 1, .extent = {rows * axis->stride}};
    npu_ir_access there = {table->buffer, 1, npu_access_first(table) + first * axis->stride,
                           .axes = {{loop.extent[0], 1, 0}}, .step = {1}};
    memset(there.axis + 1, NPU_IR_NONE, sizeof there.axis - 1);
    npu_ir_access piece = add_temporary(s, &loop, &there);
    s->work->graph.buffers.items[piece.buffer].placement = NPU_IR_IN_OCM;
    npu_ir_term load = {.kind = load_kind(s)};
    add_map(s, &loop, piece, &there, 1, &load, 1);
    table->buffer = piece.buffer;
    table->offset = 0;
    for (int a = 0; a < table->rank; a++)
        table->axes[a] = (npu_ir_axis){1, table->axes[a].stride, 0};
    for (int d = 0; d < op.rank; d++)
        if (npu_ir_moves(&op, table, d))
            table->axes[table->axis[d]].size += (op.extent[d] - 1) * table->step[d];
    axis->size = rows;
    if (gathered)
        op.output = *gathered;
    npu_workload_add(s->scope, s->work, &op, s->epoch);
    if (!gathered)
        add_map(s, &loop, there, &piece, 1, &load, 1);
}

/* `parts` has the indices, what the rows before `first` gave, and what the next piece did. */
static void add_merge(const sweep *s, npu_ir_access output, const npu_ir_access *parts,
                      int64_t first)
{
    uint8_t load = load_kind(s);
    npu_ir_term terms[] = {
        {.kind = NPU_IR_LOAD},
        {NPU_IR_CONST, .value = (uint32_t)first},
        {NPU_IR_LT, .operands = {0, 1}},
        {load, .value = 1},
        {load, .value = 2},
        {load == NPU_IR_LOAD ? NPU_IR_SELECT : NPU_IR_FSELECT, .operands = {3, 4, 2}}};
    add_map(s, s->op, output, parts, 3, terms, NPU_COUNT(terms));
}

static void add_passes(const sweep *s, int64_t rows)
{
    const npu_ir_op *op = s->op;
    int64_t size = table_of(op)->axes[op->indexed_axis].size;
    npu_ir_access so_far = {0};
    for (int64_t first = 0; first < size; first += rows) {
        int64_t count = npu_min(rows, size - first);
        if (op->kind == NPU_IR_SCATTER) {
            add_pass(s, first, count, NULL);
            continue;
        }
        npu_ir_access parts[] = {op->inputs[INDICES], so_far, {0}};
        so_far = first + count == size ? op->output : add_temporary(s, op, &op->output);
        parts[2] = first ? add_temporary(s, op, &op->output) : so_far;
        add_pass(s, first, count, &parts[2]);
        if (first)
            add_merge(s, so_far, parts, first);
    }
}

const npu_workload *npu_sweep_tables(npu_scope *scope, const npu_workload *work,
                                     const npu_costs *costs)
{
    const npu_ir_graph *graph = &work->graph;
    bool gains = false;
    for (size_t o = 0; o < graph->ops.count; o++)
        gains |= piece_rows(graph, &graph->ops.items[o], costs) > 0;
    /* What a directive keeps in the OCM may leave no room for a piece. */
    for (size_t b = 0; gains && b < graph->buffers.count; b++)
        gains = graph->buffers.items[b].placement != NPU_IR_IN_OCM;
    if (!gains)
        return work;
    npu_workload swept = npu_workload_start(scope, graph);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        int64_t rows = piece_rows(graph, op, costs);
        if (rows)
            add_passes(&(sweep){scope, &swept, op, work->epochs.items[o]}, rows);
        else
            npu_workload_add(scope, &swept, op, work->epochs.items[o]);
    }
    swept.barriers = work->barriers;
    return npu_copy(scope, &swept, 1, sizeof swept);
}
