#include "compiler/backend/attention_tails.h"

#include "compiler/backend/attention_pass.h"
#include "compiler/backend/memo.h"

enum { QUERY_STEP = 8, TRIES = 4 };

/* A second op has its own start, and is harder to share among cores and bands. */
#define WORTH_A_CUT 0.92

static double cycles_of(npu_slice *part, const npu_ir_graph *graph, const npu_ir_op *op,
                        npu_range queries, const npu_structure *structure)
{
    npu_slice_op(part, op, npu_ir_dim_of(op, NPU_IR_QUERIES), queries);
    npu_choose_splits(&part->op, graph, structure);
    return npu_attention_cycles(graph, &part->op, structure);
}

/* The first query of the tail, or 0. The op's queries all see as many keys. */
static int64_t find_cut(const npu_ir_graph *graph, const npu_ir_op *op,
                        const npu_structure *structure)
{
    int64_t queries = npu_ir_extent_of(op, NPU_IR_QUERIES), others = 1,
            pes = npu_pe_count(structure);
    for (int d = 0; d < npu_ir_dim_of(op, NPU_IR_QUERIES); d++)
        others *= op->extent[d];
    int64_t full_passes = others * queries / pes, cut = 0;
    if (!full_passes || (double)full_passes / (double)(full_passes + 1) > WORTH_A_CUT)
        return 0;
    double best = WORTH_A_CUT * npu_attention_cycles(graph, op, structure);
    int64_t most = full_passes * pes / others / QUERY_STEP * QUERY_STEP;
    for (int64_t at = most; at > 0 && at < queries && at > most - (int64_t)TRIES * QUERY_STEP;
         at -= QUERY_STEP) {
        npu_slice part;
        double cycles = cycles_of(&part, graph, op, (npu_range){0, at}, structure) +
                        cycles_of(&part, graph, op, (npu_range){at, queries}, structure);
        if (cycles < best) {
            best = cycles;
            cut = at;
        }
    }
    return cut;
}

static bool may_cut(const npu_ir_op *op)
{
    return op->kind == NPU_IR_ATTEND && !op->trap && !op->attention.is_causal &&
           !op->attention.window;
}

static int64_t cut_of(const npu_ir_graph *graph, const npu_ir_op *op, const npu_costs *costs)
{
    if (!may_cut(op))
        return 0;
    uint64_t key = npu_op_key(NPU_MEMO_TAIL, graph, op, costs->structure);
    int64_t cut;
    if (!npu_memo_recall(costs->memo, key, &cut, sizeof cut)) {
        cut = find_cut(graph, op, costs->structure);
        npu_memo_keep(costs->memo, key, &cut, sizeof cut);
    }
    return cut;
}

const npu_ir_graph *npu_cut_attention_tails(npu_scope *scope, const npu_ir_graph *graph,
                                            const npu_costs *costs)
{
    const npu_ir_op *op = graph->ops.items;
    while (op < NPU_END(graph->ops) && !cut_of(graph, op, costs))
        op++;
    if (op == NPU_END(graph->ops))
        return graph;
    npu_workload cut = npu_workload_start(scope, graph);
    for (op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        int64_t at = cut_of(graph, op, costs);
        if (!at) {
            npu_workload_add(scope, &cut, op, 0);
            continue;
        }
        const npu_range parts[] = {{0, at}, {at, npu_ir_extent_of(op, NPU_IR_QUERIES)}};
        for (size_t i = 0; i < NPU_COUNT(parts); i++) {
            npu_slice part;
            cycles_of(&part, graph, op, parts[i], costs->structure);
            npu_workload_add(scope, &cut, &part.op, 0);
        }
    }
    return npu_copy(scope, &cut.graph, 1, sizeof cut.graph);
}
