#include "compiler/backend/epilogues.h"

#include "base/math.h"
#include "compiler/backend/expression.h"
#include "compiler/backend/homes.h"
#include "compiler/ir/access.h"
#include "compiler/ir/term.h"

enum { MOST_NARROWING_TERMS = 48, MANY_COLUMNS = 32 };

/* The one input by which the map after op `o` reads all of its results, and nothing else does; or
 * NPU_IR_NONE. */
static int only_use(const npu_ir_graph *graph, const npu_home *homes, int32_t o)
{
    const npu_ir_op *product = &graph->ops.items[o], *map = product + 1;
    int32_t buffer = product->output.buffer;
    int found = NPU_IR_NONE;
    if (graph->buffers.items[buffer].kind != NPU_IR_TEMPORARY ||
        graph->buffers.items[buffer].placement != NPU_IR_ANYWHERE || homes[buffer].first_op != o ||
        homes[buffer].last_op != o + 1 || map->output.buffer == buffer)
        return NPU_IR_NONE;
    for (int i = 0; i < map->input_count; i++) {
        if (map->inputs[i].buffer == buffer && found != NPU_IR_NONE)
            return NPU_IR_NONE;
        found = map->inputs[i].buffer == buffer ? i : found;
    }
    return found;
}

/* Whether flows find the access's elements in the order of the results, or once for many. */
static bool follows_results(const npu_ir_op *map, const npu_ir_access *access,
                            const npu_ir_access *read)
{
    for (int m = 0; m < map->rank; m++)
        if (map->extent[m] > 1 && npu_ir_stride(read, m) == 1 && npu_ir_stride(access, m) != 1 &&
            npu_ir_stride(access, m))
            return false;
    return !npu_access_is_padded(map, access);
}

/* Whether the map makes float32 results narrower, as an activation before the next product does. It
 * may be long, but must give a number for the zeros past a tile's last column. */
static bool narrows(const npu_ir_graph *graph, const npu_ir_op *map)
{
    npu_dtype from = graph->buffers.items[map[-1].output.buffer].type;
    npu_dtype to = graph->buffers.items[map->output.buffer].type;
    if (from != NPU_F32 || (to != NPU_F16 && to != NPU_I8 && to != NPU_U8) ||
        map->result.count > MOST_NARROWING_TERMS)
        return false;
    for (const npu_ir_term *term = map->result.terms; term < map->result.terms + map->result.count;
         term++) {
        const npu_ir_term_traits *info = npu_ir_term_info(term->kind);
        if (!info->gives_float || (info->operands && !info->takes_float) ||
            term->kind == NPU_IR_FDIV || term->kind == NPU_IR_FLOG)
            return false;
    }
    int large = 0;
    for (int i = 0; i < map->input_count; i++)
        large += npu_needed_bytes(graph, map, i) >= npu_needed_bytes(graph, map, NPU_OUTPUT);
    return large == 1 && map->result.count > 1;
}

static bool has_plain_operands(const npu_ir_graph *graph, const npu_ir_op *product,
                               const npu_ir_op *map, const npu_ir_access *read)
{
    npu_dtype type = graph->buffers.items[read->buffer].type;
    if (type != NPU_F32 && type != NPU_I8 && type != NPU_U8)
        return false;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(map, i), *own = npu_op_access(product, i);
        if (own && i != NPU_OUTPUT && (own->buffer == map->output.buffer || own->choice_stride))
            return false;
        if (access && ((graph->buffers.items[access->buffer].type != type &&
                        !(i == NPU_OUTPUT && narrows(graph, map))) ||
                       !follows_results(map, access, read)))
            return false;
    }
    return true;
}

static bool may_be_epilogue(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return op[-1].kind == NPU_IR_CONTRACT && op[-1].region == op->region &&
           (op->kind == NPU_IR_MAP ? npu_ir_is_short_arithmetic(&op->result) || narrows(graph, op)
                                   : npu_is_lookup(graph, op));
}

static bool fuse(npu_scope *scope, npu_slice *fused, const npu_workload *work,
                 const npu_home *homes, int32_t o)
{
    const npu_ir_graph *graph = &work->graph;
    const npu_ir_op *product = &graph->ops.items[o], *map = product + 1;
    if (map == NPU_END(graph->ops) || !may_be_epilogue(graph, map) ||
        work->epochs.items[o] != work->epochs.items[o + 1] ||
        NPU_IR_CONTRACT_INPUTS + map->input_count - 1 > NPU_OUTPUT)
        return false;
    int input = only_use(graph, homes, o), dims[NPU_IR_MAX_DIMS];
    if (input == NPU_IR_NONE || (map->kind == NPU_IR_GATHER && input == 0) ||
        !has_plain_operands(graph, product, map, &map->inputs[input]) ||
        !npu_match_dims(dims, product, &product->output, map, &map->inputs[input]))
        return false;
    npu_slice_op(fused, product, -1, (npu_range){0, 0});
    npu_ir_op *op = &fused->op;
    op->output = npu_access_in_loops(product, dims, &map->output);
    for (int i = 0; i < map->input_count; i++)
        if (i != input)
            op->inputs[op->input_count++] = npu_access_in_loops(product, dims, &map->inputs[i]);
    if (map->kind == NPU_IR_GATHER)
        return true;
    op->contraction.sum_type = graph->buffers.items[product->output.buffer].type;
    op->contraction.sum_zero = product->out_zero;
    op->out_zero = map->out_zero;
    op->result = map->result;
    op->result.terms =
        npu_copy(scope, map->result.terms, (size_t)map->result.count, sizeof(npu_ir_term));
    for (npu_ir_term *term = op->result.terms; term < op->result.terms + op->result.count; term++) {
        if (term->kind == NPU_IR_FLOAD && term->value == (uint32_t)input)
            *term = (npu_ir_term){.kind = NPU_IR_FREDUCED};
        else if (term->kind == NPU_IR_FLOAD)
            term->value += NPU_IR_CONTRACT_INPUTS - (term->value > (uint32_t)input);
    }
    return true;
}

/* With few columns and windows that overlap, strips may save it more; an epilogue rules them out.
 */
static bool may_want_strips(const npu_ir_op *product)
{
    const npu_ir_access *a = &product->inputs[NPU_IR_A];
    int64_t columns = 1;
    unsigned axes[NPU_IR_COLUMN + 1] = {0}; /* of A, by the role that moves along them */
    for (int d = 0; d < product->rank; d++) {
        columns *= product->role[d] == NPU_IR_COLUMN ? product->extent[d] : 1;
        axes[product->role[d]] |= npu_ir_moves(product, a, d) ? 1u << a->axis[d] : 0;
    }
    return columns < MANY_COLUMNS && axes[NPU_IR_ROW] & axes[NPU_IR_REDUCED_DIM];
}

/* An epilogue has as many idle lanes as its product. So one with narrow results gains only if the
 * map would wait for the bus, or if it saves room that the OCM lacks. */
static bool gains(const npu_ir_graph *graph, const npu_ir_op *product, const npu_costs *costs)
{
    const npu_ir_op *map = product + 1;
    if (map->kind != NPU_IR_MAP || graph->buffers.items[map->output.buffer].type == NPU_F32)
        return true;
    if (may_want_strips(product))
        return false;
    if (narrows(graph, map))
        return npu_needed_bytes(graph, product, NPU_OUTPUT) > costs->tensor_bytes / 2;
    /* Where neither factor fits, smaller blocks would load both more often. */
    if (npu_min(npu_needed_bytes(graph, product, NPU_IR_A),
                npu_needed_bytes(graph, product, NPU_IR_B)) > costs->structure->ocm_bytes)
        return false;
    int64_t bus_cycles = (map->input_count + 1) * costs->structure->array_size / NPU_OCM_BANK_BYTES;
    int64_t bytes = 2 * npu_needed_bytes(graph, product, NPU_OUTPUT) +
                    npu_needed_bytes(graph, product, NPU_IR_A);
    return bus_cycles >= npu_expr_length(&map->result) || bytes > costs->tensor_bytes;
}

const npu_workload *npu_fuse_epilogues(npu_scope *scope, const npu_workload *work,
                                       const npu_costs *costs)
{
    const npu_ir_graph *graph = &work->graph;
    const npu_ir_op *op = graph->ops.items;
    while (op + 1 < NPU_END(graph->ops) && !may_be_epilogue(graph, op + 1))
        op++;
    if (op + 1 >= NPU_END(graph->ops))
        return work;
    const npu_home *homes = npu_survey_lives(scope, graph);
    npu_workload joined = npu_workload_start(scope, graph);
    for (int32_t o = 0; o < (int32_t)graph->ops.count; o++) {
        npu_slice fused;
        bool takes_next =
            fuse(scope, &fused, work, homes, o) && gains(graph, &graph->ops.items[o], costs);
        npu_workload_add(scope, &joined, takes_next ? &fused.op : &graph->ops.items[o],
                         work->epochs.items[o]);
        o += takes_next;
    }
    joined.barriers = work->barriers;
    return npu_copy(scope, &joined, 1, sizeof joined);
}
