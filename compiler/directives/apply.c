#include "compiler/directives/apply.h"

#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "base/text.h"
#include "compiler/graph/node.h"
#include "compiler/ir/access.h"

static _Noreturn void refuse_unmatched(npu_scope *scope, const npu_directive *directive,
                                       npu_nodes nodes)
{
    const char *const selectors[][2] = {
        {"name", directive->name}, {"pattern", directive->pattern}, {"type", directive->type}};
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(selectors); i++)
        if (selectors[i][1])
            npu_text_printf(&text, "%s%s '%s'", text.size ? " and " : "", selectors[i][0],
                            selectors[i][1]);
    npu_suggestion nearest = {.typed = directive->name ? directive->name : directive->type};
    for (size_t n = 0; n < nodes.count && nearest.typed; n++)
        npu_suggest(&nearest, directive->name ? nodes.items[n]->label : nodes.items[n]->type);
    if (nearest.typed && nearest.best && strcmp(nearest.best, nearest.typed) != 0)
        npu_text_printf(&text, "; did you mean '%s'?", nearest.best);
    else
        npu_text_printf(&text, "; %s'gpnpu analyze' lists the nodes",
                        directive->pattern ? "a pattern is a whole name with * and ?, and " : "");
    npu_throw(scope, NPU_ERR_INVALID, "%s: no node has the %s", directive->origin, text.data);
}

/* Of their places in the list. */
static npu_names nodes_by_label(npu_scope *scope, npu_nodes nodes)
{
    npu_names places = {0};
    for (size_t n = 0; n < nodes.count; n++)
        *npu_names_place(scope, &places, nodes.items[n]->label) = &nodes.items[n];
    return places;
}

/* False if it matches none. */
static bool choose(npu_choices *choices, const npu_directive *directive, npu_node *const *first,
                   npu_node *const *end)
{
    bool matched = false;
    for (npu_node *const *node = first; node < end; node++) {
        if (!npu_node_matches(*node, directive->name, directive->pattern, directive->type))
            continue;
        matched = true;
        (*node)->choices = &choices[(*node)->index];
        for (int setting = 0; setting < NPU_SETTINGS; setting++)
            if (directive->sets[setting])
                choices[(*node)->index].by[setting] = directive;
    }
    return matched;
}

void npu_directives_match(const npu_directives *directives, npu_graph *graph)
{
    npu_scope *scope = graph->scope;
    npu_nodes nodes = graph->nodes;
    npu_choices *choices = NPU_NEW(scope, npu_choices, nodes.count);
    npu_names places = nodes_by_label(scope, nodes);
    for (size_t i = 0; i < directives->count; i++) {
        const npu_directive *directive = &directives->items[i];
        npu_node **named = directive->name ? npu_names_find(&places, directive->name) : NULL;
        if (!choose(choices, directive, named ? named : nodes.items,
                    named ? named + 1 : NPU_END(nodes)))
            refuse_unmatched(scope, directive, nodes);
    }
    bool *runs = NPU_NEW(scope, bool, nodes.count);
    for (size_t n = 0; n < nodes.count; n++)
        runs[n] = !nodes.items[n]->is_constant;
    npu_directives_require(scope, nodes, NPU_SETS_BOUNDARY, runs,
                           "its result is a constant, so it does not run");
}

void npu_directives_require(npu_scope *scope, npu_nodes nodes, npu_setting setting,
                            const bool *works, const char *reason)
{
    npu_names working = {0};
    for (size_t n = 0; n < nodes.count; n++) {
        const npu_directive *directive = npu_directive_for(nodes.items[n], setting);
        if (directive && works[n])
            *npu_names_place(scope, &working, directive->origin) = &working;
    }
    for (size_t n = 0; n < nodes.count; n++) {
        const npu_directive *directive = npu_directive_for(nodes.items[n], setting);
        if (directive && !npu_names_find(&working, directive->origin))
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: it has no effect on %s node '%s': %s",
                      directive->origin, nodes.items[n]->type, nodes.items[n]->label, reason);
    }
}

/* Shares `points` out among the dimensions of some roles, the fastest first. */
static void limit_block(npu_ir_op *op, unsigned roles, int64_t points)
{
    for (int d = op->rank; points && d-- > 0;) {
        if (!(roles >> op->role[d] & 1))
            continue;
        op->largest_block[d] = npu_min(op->extent[d], points);
        points /= op->largest_block[d];
    }
}

static bool tile(npu_ir_op *op, const npu_directive *directive)
{
    if (op->kind != NPU_IR_CONTRACT)
        return false;
    limit_block(op, 1U << NPU_IR_ROW, directive->rows);
    limit_block(op, 1U << NPU_IR_COLUMN | 1U << NPU_IR_PARALLEL, directive->columns);
    limit_block(op, 1U << NPU_IR_REDUCED_DIM, directive->depth);
    return true;
}

static bool place(npu_ir_buffer *buffer, const npu_directive *directive)
{
    if (buffer->kind != NPU_IR_TEMPORARY)
        return directive->placement != NPU_IR_IN_OCM;
    buffer->placement = directive->placement;
    return true;
}

/* By op: whether later regions use what it writes, and its own does not. A copy of an input in
 * another layout may be used later too, and is no result. */
static const bool *find_results(npu_scope *scope, const npu_ir_graph *graph)
{
    const int32_t *last_reader = npu_ir_last_readers(scope, graph);
    int32_t *next_reader = NPU_NEW(scope, int32_t, graph->buffers.count);
    bool *gives_result = NPU_NEW(scope, bool, graph->ops.count);
    for (size_t o = graph->ops.count; o-- > 0;) {
        const npu_ir_op *op = &graph->ops.items[o];
        gives_result[o] = last_reader[op->output.buffer] > op->region &&
                          next_reader[op->output.buffer] != op->region;
        for (int i = 0; i < op->input_count; i++)
            if (op->inputs[i].buffer != NPU_IR_NONE)
                next_reader[op->inputs[i].buffer] = op->region;
    }
    return gives_result;
}

/* So that a store tells the runs apart. A precision has changed the model itself. */
static void mix_into_hash(npu_ir_graph *graph, size_t place, const npu_node *node)
{
    for (int setting = NPU_SETS_BOUNDARY; setting < NPU_SETTINGS; setting++) {
        const npu_directive *by = npu_directive_for(node, (npu_setting)setting);
        if (!by)
            continue;
        int64_t facts[] = {(int64_t)place, setting,   by->is_boundary, by->rows,
                           by->columns,    by->depth, by->placement};
        graph->hash = XXH3_64bits_withSeed(facts, sizeof facts, graph->hash);
    }
}

typedef struct {
    npu_ir_graph *graph;
    npu_nodes nodes;
    npu_names places;
    const bool *gives_result; /* by op */
    size_t first, end;        /* the current region's ops */
} application;

static bool apply_to_ops(const application *a, npu_setting setting, const npu_directive *directive)
{
    bool works = false;
    for (size_t o = a->first; o < a->end; o++) {
        npu_ir_op *op = &a->graph->ops.items[o];
        if (setting == NPU_SETS_TILE)
            works |= tile(op, directive);
        else if (a->gives_result[o])
            works |= place(&a->graph->buffers.items[op->output.buffer], directive);
    }
    return works;
}

/* A region may have thousands of nodes and of ops, so a run of nodes shares one pass. */
static void apply_to_region(const application *a, npu_setting setting, bool *works)
{
    const npu_region_info *region = &a->graph->regions.items[a->graph->ops.items[a->first].region];
    const npu_directive *latest = NULL;
    bool worked = false;
    for (size_t i = 0; i < region->node_count; i++) {
        npu_node *const *node = npu_names_find(&a->places, region->nodes[i]);
        const npu_directive *directive = node ? npu_directive_for(*node, setting) : NULL;
        if (!directive || (setting == NPU_SETS_TILE && !(*node)->macs))
            continue;
        if (directive != latest)
            worked = apply_to_ops(a, setting, directive);
        latest = directive;
        works[node - a->nodes.items] |= worked;
    }
}

void npu_directives_apply(npu_scope *scope, npu_ir_graph *graph, npu_nodes nodes)
{
    for (size_t n = 0; n < nodes.count; n++)
        mix_into_hash(graph, n, nodes.items[n]);
    bool *tiled = NPU_NEW(scope, bool, nodes.count);
    bool *placed = NPU_NEW(scope, bool, nodes.count);
    application a = {graph, nodes, nodes_by_label(scope, nodes),
                     .gives_result = find_results(scope, graph)};
    for (const npu_ir_op *ops = graph->ops.items; a.end < graph->ops.count; a.first = a.end) {
        while (a.end < graph->ops.count && ops[a.end].region == ops[a.first].region)
            a.end++;
        apply_to_region(&a, NPU_SETS_TILE, tiled);
        apply_to_region(&a, NPU_SETS_PLACEMENT, placed);
    }
    npu_directives_require(scope, nodes, NPU_SETS_TILE, tiled,
                           "a tile size is for convolutions and matrix products");
    npu_directives_require(scope, nodes, NPU_SETS_PLACEMENT, placed,
                           "its result is a constant or a graph output, and those live in "
                           "external memory");
}
