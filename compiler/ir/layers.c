#include "compiler/ir/layers.h"

#include <string.h>

enum { KEPT_PERIODS = NPU_IR_SAMPLED_PERIODS + 2, MOST_LAYERS_OF_A_PERIOD = 6 };

typedef struct {
    const npu_ir_graph *graph;
    int64_t *writers; /* by buffer: the first op that writes it */
    int64_t period;   /* in ops */
    int32_t regions;  /* of a period */
    int64_t begin, end;
} repetition;

static bool buffers_match(const repetition *r, int32_t first, int32_t second)
{
    if (first == second || first == NPU_IR_NONE || second == NPU_IR_NONE)
        return first == second;
    const npu_ir_buffer *a = &r->graph->buffers.items[first], *b = &r->graph->buffers.items[second];
    if (a->kind != b->kind || a->type != b->type || a->count != b->count ||
        a->placement != b->placement || a->is_state != b->is_state)
        return false;
    return a->kind == NPU_IR_TEMPORARY ? r->writers[second] - r->writers[first] == r->period
                                       : a->kind == NPU_IR_CONSTANT || a->is_state;
}

static bool accesses_match(const repetition *r, const npu_ir_access *a, const npu_ir_access *b)
{
    return buffers_match(r, a->buffer, b->buffer) &&
           (a->buffer == NPU_IR_NONE ||
            (a->rank == b->rank && a->offset == b->offset &&
             memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) == 0));
}

static bool terms_match(npu_ir_expr a, npu_ir_expr b)
{
    for (int32_t i = 0; i < a.count && a.count == b.count; i++)
        if (a.terms[i].kind != b.terms[i].kind)
            return false;
    return a.count == b.count;
}

/* Whether the op and the one a period later do the same work. Numbers may differ. */
static bool repeats(const repetition *r, int64_t index)
{
    if (index < 0 || index + r->period >= (int64_t)r->graph->ops.count)
        return false;
    const npu_ir_op *a = &r->graph->ops.items[index], *b = a + r->period;
    size_t rank = (size_t)a->rank;
    bool same = a->kind == b->kind && a->kind != NPU_IR_CALL &&
                b->region - a->region == r->regions && a->rank == b->rank &&
                a->input_count == b->input_count &&
                memcmp(a->extent, b->extent, rank * sizeof *a->extent) == 0 &&
                memcmp(a->role, b->role, rank) == 0 &&
                memcmp(a->largest_block, b->largest_block, sizeof a->largest_block) == 0 &&
                a->contraction.b_type == b->contraction.b_type &&
                a->attention.window == b->attention.window &&
                !a->attention.softcap == !b->attention.softcap && a->passes == b->passes &&
                a->even_passes == b->even_passes && terms_match(a->result, b->result) &&
                terms_match(a->element, b->element) && accesses_match(r, &a->output, &b->output);
    for (int i = 0; same && i < a->input_count; i++)
        same = accesses_match(r, &a->inputs[i], &b->inputs[i]);
    return same;
}

/* Moves `begin` to the start of a region that is in no body. */
static void align(repetition *r)
{
    const npu_ir_op *ops = r->graph->ops.items;
    int64_t at = 0;
    for (int depth = 0;
         at < r->end && (at < r->begin || depth || (at && ops[at].region == ops[at - 1].region));
         at++)
        depth += (ops[at].kind == NPU_IR_BEGIN) - (ops[at].kind == NPU_IR_END);
    r->begin = at;
}

/* Tries the ops from one attention to a later one as a period, and gives how many follow in a row.
 */
static int64_t count_periods(repetition *r, int64_t from, int64_t to)
{
    r->period = to - from;
    r->regions = r->graph->ops.items[to].region - r->graph->ops.items[from].region;
    for (r->begin = from; repeats(r, r->begin - 1);)
        r->begin--;
    for (r->end = from; repeats(r, r->end);)
        r->end++;
    r->end += r->period;
    align(r);
    return (r->end - r->begin) / r->period;
}

static int64_t weight_bytes_of_period(npu_scope *scope, const repetition *r)
{
    bool *is_counted = NPU_NEW(scope, bool, r->graph->buffers.count);
    int64_t bytes = 0;
    const npu_ir_op *first = &r->graph->ops.items[r->begin];
    for (const npu_ir_op *op = first; op < first + r->period; op++)
        for (const npu_ir_access *in = op->inputs; in < op->inputs + op->input_count; in++) {
            if (in->buffer == NPU_IR_NONE || is_counted[in->buffer])
                continue;
            const npu_ir_buffer *buffer = &r->graph->buffers.items[in->buffer];
            is_counted[in->buffer] = true;
            if (buffer->kind == NPU_IR_CONSTANT)
                bytes += buffer->count * npu_dtype_bytes(buffer->type);
        }
    return bytes;
}

/* What the last skipped period made then comes from the last sampled one. False if it is from an
 * earlier period. */
static bool bridge(const repetition *r, npu_ir_access *access, int64_t begin, int64_t end)
{
    if (access->buffer == NPU_IR_NONE ||
        r->graph->buffers.items[access->buffer].kind != NPU_IR_TEMPORARY)
        return true;
    int64_t writer = r->writers[access->buffer];
    if (writer < begin || writer >= end)
        return true;
    access->buffer = r->graph->ops.items[writer - (end - begin)].output.buffer;
    return writer >= end - r->period;
}

/* Without ops [begin, end); NULL if the others cannot do without them. */
static npu_ir_graph *cut(npu_scope *scope, const repetition *r, int64_t begin, int64_t end)
{
    npu_ir_graph *graph = npu_copy(scope, r->graph, 1, sizeof *graph);
    graph->ops.items = npu_copy(scope, graph->ops.items, (size_t)begin, sizeof(npu_ir_op));
    graph->ops.count = graph->ops.capacity = (size_t)begin;
    bool holds = true;
    for (const npu_ir_op *old = r->graph->ops.items + end; old < NPU_END(r->graph->ops); old++) {
        npu_ir_op op = *old;
        op.inputs = npu_copy(scope, op.inputs, (size_t)op.input_count, sizeof *op.inputs);
        holds &= bridge(r, &op.output, begin, end);
        for (int i = 0; i < op.input_count; i++)
            holds &= bridge(r, &op.inputs[i], begin, end);
        NPU_PUSH(scope, &graph->ops, op);
    }
    return holds ? graph : NULL;
}

const npu_ir_graph *npu_ir_skip_layers(npu_scope *scope, npu_ir_skipped_layers *skipped,
                                       const npu_ir_graph *graph, int64_t least_bytes)
{
    repetition r = {graph, .writers = NPU_NEW(scope, int64_t, graph->buffers.count)};
    NPU_VEC(int64_t) attentions = {0};
    for (int64_t i = (int64_t)graph->ops.count; i--;) {
        r.writers[graph->ops.items[i].output.buffer] = i;
        if (graph->ops.items[i].kind == NPU_IR_ATTEND)
            NPU_PUSH(scope, &attentions, i);
    }
    *skipped = (npu_ir_skipped_layers){0};
    size_t middle = attentions.count / 2;
    for (size_t layers = 1; layers <= MOST_LAYERS_OF_A_PERIOD && layers <= middle; layers++) {
        int64_t periods =
            count_periods(&r, attentions.items[middle], attentions.items[middle - layers]) -
            KEPT_PERIODS;
        if (periods < 1 || weight_bytes_of_period(scope, &r) < least_bytes)
            continue;
        int64_t begin = r.begin + (KEPT_PERIODS - 1) * r.period;
        const npu_ir_graph *shorter = cut(scope, &r, begin, begin + periods * r.period);
        if (!shorter)
            continue;
        *skipped = (npu_ir_skipped_layers){(int32_t)periods, graph->ops.items[begin].region,
                                           r.regions, (int32_t)layers};
        return shorter;
    }
    return graph;
}

void npu_ir_describe_skipped(npu_scope *scope, npu_program_info *info,
                             npu_ir_skipped_layers skipped)
{
    if (!skipped.periods)
        return;
    npu_region_info *regions = npu_copy(scope, info->regions, info->region_count, sizeof *regions);
    npu_region_info *first = regions + skipped.first_region;
    for (npu_region_info *r = first; r < first + (ptrdiff_t)skipped.periods * skipped.regions;
         r++) {
        npu_region_info own = *r;
        *r = r[-skipped.regions];
        r->name = own.name;
        r->nodes = own.nodes;
        r->node_count = own.node_count;
    }
    info->regions = regions;
}
