/* A decoder was inferred with its cache full, so what it takes from the past's size is a constant.
 * This computes such tensors from past_length instead. Their shapes stay, and along an axis that
 * would grow with the past, what lies beyond the rows in use is never read. */
#include <math.h>

#include "compiler/attention/attention.h"
#include "compiler/attention/readers.h"
#include "compiler/graph/order.h"
#include "compiler/ops/kit/heads.h"
#include "compiler/passes/additions.h"
#include "compiler/passes/decoding.h"
#include "compiler/passes/list.h"

enum { DEEPEST = 256 };

typedef struct {
    npu_compilation *c;
    npu_prover *p;
    npu_nodes nodes;
    npu_edge **computed; /* by tensor, once it has been asked for */
    bool *may_grow;      /* by tensor */
    size_t edge_count;   /* of both */
    int depth;
} rebuilding;

static _Noreturn void refuse(const npu_node *node, const char *reason)
{
    NPU_UNSUPPORTED(node, "%s node '%s' %s, so one program cannot serve every length of the cache",
                    node->type, node->label, reason);
}

/* Whether it only says how large the result is, or where in the input that lies. */
static bool is_size(const npu_node *node, size_t input)
{
    return npu_node_is(node, "ConstantOfShape") || (input == 1 && npu_node_is(node, "Range")) ||
           (input && npu_node_is(node, "Reshape Expand Tile Slice"));
}

/* x + factor * (the rows in use - the most) */
static npu_edge *moved(const rebuilding *r, npu_node *whole, npu_edge *x, npu_dtype type,
                       npu_element by)
{
    int64_t factor = (int64_t)by.factors[NPU_AT_GROWTH];
    npu_edge *most =
        npu_part_cast(whole, npu_part_whole(whole, r->c->decoding->growth.most), NPU_I32);
    npu_edge *change = NPU_OP(whole, "Sub", r->c->decoding->length, most);
    change =
        NPU_OP(whole, "Mul", change, npu_part_cast(whole, npu_part_whole(whole, factor), NPU_I32));
    change = npu_part_reshape(whole, change, (npu_shape){0});
    return npu_part_cast(whole, NPU_OP(whole, "Add", npu_part_cast(whole, x, NPU_I32), change),
                         type);
}

static bool has_growing_axis(const rebuilding *r, const npu_node *node, const npu_edge *x)
{
    bool has = false;
    for (int d = 0; d < x->shape.rank; d++) {
        int growth = npu_axis_growth(r->p, x, d);
        if (growth < 0)
            refuse(node, "has a size that does not grow by one with each token");
        has |= growth;
    }
    return has;
}

/* Each result may depend only on elements at or before its own place along such an axis, and that
 * place must not depend on the axis's size. */
static void check_growth(const rebuilding *r, const npu_node *node)
{
    bool is_safe = !node->row->infer ||
                   npu_node_is(node, "Cast Identity Unsqueeze Squeeze Reshape Flatten Expand Slice "
                                     "Transpose Trilu Gather GatherND ScatterND Shape gpnpu.Attend "
                                     "QuantizeLinear DequantizeLinear Where Equal Greater "
                                     "GreaterOrEqual Less LessOrEqual Clip Pow") ||
                   (npu_node_is(node, "CumSum") && !npu_attr_int(node, "reverse", 0));
    if (npu_node_is(node, "Concat"))
        is_safe = !npu_axis_growth(r->p, node->outputs.items[0], npu_node_own_axis(node, 0));
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *x = node->inputs.items[i];
        if (!x || x->index >= r->edge_count || !r->may_grow[x->index] || is_safe)
            continue;
        if (has_growing_axis(r, node, x))
            refuse(node,
                   "works along all the past tokens, outside any attention that is recognized");
    }
    if (npu_node_is(node, "Reshape Flatten") && r->may_grow[node->inputs.items[0]->index])
        has_growing_axis(r, node, node->outputs.items[0]);
}

static bool follows_from_sizes(const npu_edge *x, int depth)
{
    const npu_node *node = x->producer;
    if (x->is_fixed || npu_node_is(node, "Shape"))
        return true;
    bool follows = depth < 8 && npu_node_is(node, "Gather Slice Squeeze Unsqueeze Cast Add Sub "
                                                  "Greater GreaterOrEqual Less LessOrEqual");
    for (size_t i = 0; follows && i < node->inputs.count; i++)
        follows = !node->inputs.items[i] || follows_from_sizes(node->inputs.items[i], depth + 1);
    return follows;
}

static npu_edge *at_run_time(rebuilding *r, npu_edge *x);

/* Gives the node's result anew if a Slice starts at a place that moves, and otherwise NULL. */
static npu_edge *moving_slice(rebuilding *r, npu_node *whole, const npu_node *node, npu_edge *x)
{
    const npu_shape *shape = &node->outputs.items[0]->shape;
    npu_element starts[NPU_MAX_RANK];
    bool is_steady = true;
    for (size_t i = 1; i < node->inputs.count; i++)
        is_steady &= i == 2 || !node->inputs.items[i] || npu_is_steady(r->p, node->inputs.items[i]);
    bool moves = false, is_linear = true;
    for (int d = 0; d < shape->rank; d++) {
        starts[d] = npu_prove_slice_start(r->p, node, d);
        is_linear &= starts[d].is_linear;
        moves |= starts[d].low != starts[d].high;
    }
    if (!is_linear && (!is_steady || (r->may_grow[node->inputs.items[0]->index] &&
                                      has_growing_axis(r, node, node->inputs.items[0]))))
        refuse(node, "starts at a place that does not move by one with each token");
    if (!moves || !is_linear)
        return NULL;
    for (int d = 0; d < shape->rank; d++) {
        int64_t first = (int64_t)starts[d].offset;
        if (starts[d].low == starts[d].high) {
            x = npu_part_slice(whole, x, d, first, shape->dims[d]);
            continue;
        }
        npu_edge *places = NPU_OP(whole, "Add", npu_part_places(whole, shape->dims[d]),
                                  npu_part_whole(whole, first));
        npu_node *gather =
            NPU_PART(whole, "Gather", NULL, x, moved(r, whole, places, NPU_I32, starts[d]));
        npu_set_int(gather, "axis", d);
        x = npu_part_result(gather);
    }
    return x;
}

/* Returns whether any has changed. */
static bool change_inputs(rebuilding *r, const npu_node *node, npu_edge **inputs)
{
    bool has_changed = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (!npu_reads_elements(node, i) || is_size(node, i))
            continue;
        npu_edge *own = inputs[i];
        inputs[i] = at_run_time(r, own);
        has_changed |= inputs[i] != own;
    }
    return has_changed;
}

static npu_edge *rebuilt(rebuilding *r, npu_node *whole, npu_edge *x)
{
    npu_node *node = x->producer;
    /* A choice by the length, such as LongRoPE's, must be the same for all the rows of a cache. */
    if (x->type == NPU_BOOL && npu_edge_count(x) == 1 && follows_from_sizes(x, 0))
        return x;
    bool is_range = npu_node_is(node, "Range") && npu_is_steady(r->p, node->inputs.items[2]);
    if (is_range || npu_edge_count(x) == 1) {
        npu_element first = npu_prove(r->p, is_range ? node->inputs.items[0] : x, 0);
        if (first.is_linear && first.offset == floor(first.offset))
            return first.low == first.high ? x : moved(r, whole, x, x->type, first);
    }
    if (npu_node_is(node, "Shape Size Range") || x != node->outputs.items[0] || r->depth == DEEPEST)
        refuse(node, "computes with the number of past tokens in a way that is not followed");
    check_growth(r, node);
    npu_edge **inputs =
        npu_copy(node->scope, node->inputs.items, node->inputs.count, sizeof(npu_edge *));
    bool has_changed = change_inputs(r, node, inputs);
    npu_edge *sliced = npu_node_is(node, "Slice") ? moving_slice(r, whole, node, inputs[0]) : NULL;
    if (sliced || !has_changed)
        return sliced ? sliced : x;
    npu_node *part = npu_part_like(whole, node);
    part->inputs.items = inputs;
    return npu_part_result(part);
}

static npu_edge *at_run_time(rebuilding *r, npu_edge *x)
{
    if (!x->is_constant || x->index >= r->edge_count || npu_is_steady(r->p, x))
        return x;
    if (!r->computed[x->index]) {
        npu_node *whole = npu_stand_in_for(x->producer);
        r->depth++;
        r->computed[x->index] = rebuilt(r, whole, x);
        r->depth--;
        npu_add_parts(r->c, whole, &r->nodes);
    }
    return r->computed[x->index];
}

/* By node: whether the device computes it. Others are there only for their shapes. */
static bool *find_running(const npu_graph *graph)
{
    bool *runs = NPU_NEW(graph->scope, bool, graph->nodes.count);
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const npu_node *node = graph->nodes.items[n];
        for (npu_edge **y = node->outputs.items; !node->is_constant && y < NPU_END(node->outputs);
             y++) {
            runs[n] |= *y && (*y)->is_output;
            for (size_t i = 0; *y && i < (*y)->consumers.count; i++)
                runs[n] |= runs[(*y)->consumers.items[i]->index] &&
                           npu_reads((*y)->consumers.items[i], *y);
        }
    }
    return runs;
}

/* Attention ends the growth, and the sizes that a constant takes may begin it. */
static void mark_growth(rebuilding *r, const npu_node *node, bool runs)
{
    bool may = false;
    for (size_t i = 0; !npu_node_is(node, "gpnpu.Attend") && i < node->inputs.count; i++) {
        npu_edge *x = node->inputs.items[i];
        if (!npu_reads_elements(node, i) || x->index >= r->edge_count)
            continue;
        may |= is_size(node, i) && !npu_node_is(node, "Reshape")
                   ? !x->is_fixed && (!runs || !npu_is_steady(r->p, x))
                   : !is_size(node, i) && r->may_grow[x->index];
    }
    for (npu_edge **y = node->outputs.items; y < NPU_END(node->outputs); y++) {
        if (!*y)
            continue;
        bool is_own = may || *y == r->c->decoding->growth.ones;
        r->may_grow[(*y)->index] = is_own && (!runs || has_growing_axis(r, node, *y));
    }
}

static void rebuild_reads(rebuilding *r, npu_node *node)
{
    check_growth(r, node);
    change_inputs(r, node, node->inputs.items);
    npu_node *whole = npu_node_is(node, "Slice") ? npu_stand_in_for(node) : NULL;
    npu_edge *sliced = whole ? moving_slice(r, whole, node, node->inputs.items[0]) : NULL;
    if (sliced)
        npu_add_parts_giving(r->c, whole, sliced, node->outputs.items[0], &r->nodes);
    else
        NPU_PUSH(node->scope, &r->nodes, node);
}

/* Each cache must be an Attend's own, and its present then takes the same place among the ports. */
static void pair_caches(npu_graph *graph, const bool *runs)
{
    graph->outputs.count = NPU_DECODER_PORTS;
    for (size_t i = NPU_DECODER_PORTS; i < graph->inputs.count; i++) {
        const npu_edge *past = graph->inputs.items[i];
        npu_edge *present = NULL;
        for (npu_node **at = past->consumers.items; at < NPU_END(past->consumers); at++) {
            if (!runs[(*at)->index] || !npu_reads(*at, past))
                continue;
            size_t role = npu_node_optional(*at, NPU_ATTEND_PAST) == past ? NPU_KEY : NPU_VALUE;
            if (!npu_node_is(*at, "gpnpu.Attend") || present)
                NPU_UNSUPPORTED(
                    graph,
                    "the cache '%s' cannot stay in place: %s node '%s' reads it. It must "
                    "be joined to the new rows, and go from there only to an output and "
                    "to one attention that is recognized",
                    past->name, (*at)->type, (*at)->label);
            present = npu_node_output(*at, role);
        }
        if (!present || !present->is_output)
            NPU_INVALID(graph, "the model has no cache ports: no output continues input '%s'",
                        past->name);
        NPU_PUSH(graph->scope, &graph->outputs, present);
    }
}

void npu_compute_positions(npu_compilation *c)
{
    if (!c->decoding)
        return;
    npu_graph *graph = c->graph;
    const bool *runs = find_running(graph);
    pair_caches(graph, runs);
    size_t count = graph->edges.count;
    rebuilding r = {c, npu_prover_new(c->scope, &c->decoding->growth), .edge_count = count,
                    .computed = NPU_NEW(c->scope, npu_edge *, count),
                    .may_grow = NPU_NEW(c->scope, bool, count)};
    for (size_t n = 0; n < graph->nodes.count; n++) {
        npu_node *node = graph->nodes.items[n];
        if (runs[n])
            rebuild_reads(&r, node);
        else
            NPU_PUSH(c->scope, &r.nodes, node);
        mark_growth(&r, node, runs[n]);
    }
    graph->nodes = r.nodes;
    npu_graph_order(graph);
}
