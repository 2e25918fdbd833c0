#include "compiler/backend/column_bands.h"

#include "base/math.h"
#include "compiler/backend/homes.h"
#include "compiler/ir/access.h"

enum { MOST_PRODUCTS = 2, COLUMNS_TOGETHER = 64 };
/* Shares of the room. A tensor beyond the first may spill, weights within the second are better
 * held for bands of rows, and a band's results take the third. */
enum { LARGE = 2, SMALL = 4, BAND = 4 };

/* Ops [first, map) are the products. */
typedef struct {
    int32_t first, map;
    int along; /* the map's dimension */
    int64_t width;
} column_run;

/* The only dimension that moves along the access's contiguous axis, or -1. */
static int contiguous_dim(const npu_ir_op *op, const npu_ir_access *access)
{
    int found = -1;
    for (int d = 0; d < op->rank; d++) {
        if (op->extent[d] == 1 || npu_ir_stride(access, d) != 1)
            continue;
        if (found >= 0 || access->axes[access->axis[d]].size != op->extent[d])
            return -1;
        found = d;
    }
    return found;
}

/* Whether op `o` is a product with weights, whose columns only the map reads, along `run->along`.
 */
static bool feeds(const npu_ir_graph *graph, const npu_home *homes, int32_t o, column_run *run)
{
    const npu_ir_op *op = &graph->ops.items[o], *map = &graph->ops.items[run->map];
    if (op->kind != NPU_IR_CONTRACT || npu_has_epilogue(op) || npu_has_table(op) ||
        op->inputs[NPU_IR_B].choice_stride ||
        graph->buffers.items[op->inputs[NPU_IR_B].buffer].kind != NPU_IR_CONSTANT)
        return false;
    int32_t result = op->output.buffer;
    int column = contiguous_dim(op, &op->output);
    if (graph->buffers.items[result].kind != NPU_IR_TEMPORARY ||
        graph->buffers.items[result].placement != NPU_IR_ANYWHERE || homes[result].first_op != o ||
        homes[result].last_op != run->map || column < 0 || op->role[column] != NPU_IR_COLUMN ||
        !npu_access_covers(graph, op, &op->output))
        return false;
    for (const npu_ir_op *later = op + 1; later < map; later++)
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (npu_op_access(later, i) && npu_op_access(later, i)->buffer == result)
                return false;
    for (int i = 0; i < map->input_count; i++) {
        if (map->inputs[i].buffer != result)
            continue;
        int d = contiguous_dim(map, &map->inputs[i]);
        if (d < 0 || (run->along >= 0 && d != run->along) || map->extent[d] != op->extent[column] ||
            !npu_access_covers(graph, map, &map->inputs[i]))
            return false;
        run->along = d;
    }
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == map->output.buffer)
            return false;
    return map->output.buffer != result;
}

/* The run that ends with op `map`. It has no products if it is not worth cutting. */
static column_run find_run(const npu_workload *work, const npu_home *homes, int32_t map,
                           int64_t room)
{
    const npu_ir_graph *graph = &work->graph;
    column_run run = {map, map, .along = -1}, none = run;
    int64_t results = 0, weights = 0, rows = 0;
    while (graph->ops.items[map].kind == NPU_IR_MAP &&
           run.first > npu_max(0, map - MOST_PRODUCTS) &&
           work->epochs.items[run.first - 1] == work->epochs.items[map] &&
           feeds(graph, homes, run.first - 1, &run)) {
        const npu_ir_op *op = &graph->ops.items[--run.first];
        results += npu_needed_bytes(graph, op, NPU_OUTPUT);
        weights += npu_needed_bytes(graph, op, NPU_IR_B);
        rows = npu_max(rows, npu_needed_bytes(graph, op, NPU_IR_A));
    }
    /* Every band reads all the rows, so those must stay in the OCM, beside the map's result. */
    if (results <= room / LARGE || weights <= room / SMALL || rows > room / SMALL ||
        npu_needed_bytes(graph, &graph->ops.items[map], NPU_OUTPUT) > room / LARGE)
        return none;
    int64_t columns = graph->ops.items[map].extent[run.along];
    run.width =
        npu_round_up(npu_ceil_div(columns, npu_ceil_div(results, room / BAND)), COLUMNS_TOGETHER);
    return run.width < columns ? run : none;
}

static void add_band(npu_scope *scope, npu_workload *banded, const npu_workload *work,
                     const column_run *run, npu_range columns)
{
    const npu_ir_op *ops = work->graph.ops.items;
    int32_t epoch = work->epochs.items[run->map];
    npu_slice map, product;
    npu_slice_op(&map, &ops[run->map], run->along, columns);
    for (const npu_ir_op *op = ops + run->first; op < ops + run->map; op++) {
        npu_slice_op(&product, op, contiguous_dim(op, &op->output), columns);
        npu_ir_buffer own = work->graph.buffers.items[op->output.buffer];
        own.count = npu_access_compact(&product.op.output);
        product.op.output.buffer = (int32_t)banded->graph.buffers.count;
        NPU_PUSH(scope, &banded->graph.buffers, own);
        npu_workload_add(scope, banded, &product.op, epoch);
        for (int i = 0; i < map.op.input_count; i++) {
            if (map.inputs[i].buffer == op->output.buffer) {
                npu_access_compact(&map.inputs[i]);
                map.inputs[i].buffer = product.op.output.buffer;
            }
        }
    }
    npu_workload_add(scope, banded, &map.op, epoch);
}

const npu_workload *npu_band_columns(npu_scope *scope, const npu_workload *work, int64_t room)
{
    const npu_ir_graph *graph = &work->graph;
    const npu_home *homes = npu_survey_lives(scope, graph);
    NPU_VEC(column_run) runs = {0};
    for (int32_t o = 0; o < (int32_t)graph->ops.count; o++) {
        column_run run = find_run(work, homes, o, room);
        if (run.first < run.map)
            NPU_PUSH(scope, &runs, run);
    }
    if (!runs.count)
        return work;
    npu_workload banded = npu_workload_start(scope, graph);
    const column_run *run = runs.items;
    for (int32_t o = 0; o < (int32_t)graph->ops.count; o++) {
        if (run == NPU_END(runs) || o < run->first) {
            npu_workload_add(scope, &banded, &graph->ops.items[o], work->epochs.items[o]);
            continue;
        }
        int64_t columns = graph->ops.items[run->map].extent[run->along];
        for (int64_t first = 0; first < columns; first += run->width)
            add_band(scope, &banded, work, run,
                     (npu_range){first, npu_min(columns, first + run->width)});
        o = run++->map;
    }
    banded.barriers = work->barriers;
    return npu_copy(scope, &banded, 1, sizeof banded);
}
