#include "compiler/convert/directives.h"

#include <fnmatch.h>
#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "base/text.h"
#include "compiler/ir/access.h"

static bool matches(const npu_directive *directive, const npu_survey_node *node)
{
    return (!directive->name || strcmp(directive->name, node->label) == 0) &&
           (!directive->pattern || fnmatch(directive->pattern, node->label, 0) == 0) &&
           (!directive->type || npu_same_name(directive->type, node->type) ||
            npu_same_name(directive->type, npu_or_empty(node->proto->op_type)));
}

static _Noreturn void refuse_unmatched(npu_scope *scope, const npu_directive *directive,
                                       const npu_survey *survey)
{
    const char *const selectors[][2] = {
        {"name", directive->name}, {"pattern", directive->pattern}, {"type", directive->type}};
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(selectors); i++)
        if (selectors[i][1])
            npu_text_printf(&text, "%s%s '%s'", text.size ? " and " : "", selectors[i][0],
                            selectors[i][1]);
    npu_suggestion nearest = {.typed = directive->name ? directive->name : directive->type};
    for (size_t n = 0; n < survey->node_count && nearest.typed; n++)
        npu_suggest(&nearest, directive->name ? survey->nodes[n].label : survey->nodes[n].type);
    if (nearest.best && strcmp(nearest.best, nearest.typed) != 0)
        npu_text_printf(&text, "; did you mean '%s'?", nearest.best);
    else
        npu_text_printf(&text, "; %s'gpnpu analyze' lists the nodes",
                        directive->pattern ? "a pattern is a whole name with * and ?, and " : "");
    npu_throw(scope, NPU_ERR_INVALID, "%s: no node has the %s", directive->origin, text.data);
}

static npu_names nodes_by_label(npu_scope *scope, const npu_survey *survey)
{
    npu_names nodes = {0};
    for (size_t n = 0; n < survey->node_count; n++)
        *npu_names_place(scope, &nodes, survey->nodes[n].label) = &survey->nodes[n];
    return nodes;
}

npu_choices *npu_directives_match(npu_scope *scope, const npu_directives *directives,
                                  const npu_survey *survey)
{
    npu_choices *choices = NPU_NEW(scope, npu_choices, survey->node_count);
    npu_names nodes = nodes_by_label(scope, survey);
    for (size_t i = 0; i < directives->count; i++) {
        const npu_directive *directive = &directives->items[i];
        bool matched = false;
        const npu_survey_node *named =
            directive->name ? npu_names_find(&nodes, directive->name) : NULL;
        size_t end = named ? named->index + 1 : survey->node_count;
        for (size_t n = named ? named->index : 0; n < end; n++) {
            if (!matches(directive, &survey->nodes[n]))
                continue;
            matched = true;
            for (int setting = 0; setting < NPU_SETTINGS; setting++)
                if (directive->sets[setting])
                    choices[n].by[setting] = directive;
        }
        if (!matched)
            refuse_unmatched(scope, directive, survey);
    }
    return choices;
}

void npu_directives_require(npu_scope *scope, const npu_survey *survey, const npu_choices *choices,
                            npu_setting setting, const bool *works, const char *reason)
{
    npu_names working = {0};
    for (size_t n = 0; n < survey->node_count; n++)
        if (choices[n].by[setting] && works[n])
            *npu_names_place(scope, &working, choices[n].by[setting]->origin) = &working;
    for (size_t n = 0; n < survey->node_count; n++) {
        const npu_directive *directive = choices[n].by[setting];
        if (directive && !npu_names_find(&working, directive->origin))
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: it has no effect on %s node '%s': %s",
                      directive->origin, survey->nodes[n].type, survey->nodes[n].label, reason);
    }
}

const npu_names *npu_directives_boundaries(npu_scope *scope, const npu_survey *survey,
                                           const npu_choices *choices)
{
    npu_names *labels = NPU_NEW(scope, npu_names, 1);
    bool *works = NPU_NEW(scope, bool, survey->node_count);
    for (size_t n = 0; n < survey->node_count; n++) {
        const npu_directive *directive = choices[n].by[NPU_SETS_BOUNDARY];
        works[n] = !survey->nodes[n].is_constant;
        if (directive && directive->is_boundary && works[n])
            *npu_names_place(scope, labels, survey->nodes[n].label) = labels;
    }
    npu_directives_require(scope, survey, choices, NPU_SETS_BOUNDARY, works,
                           "its result is a constant, so it does not run");
    return labels;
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
static void mix_into_hash(npu_ir_graph *graph, size_t node, const npu_choices *choices)
{
    for (int setting = NPU_SETS_BOUNDARY; setting < NPU_SETTINGS; setting++) {
        const npu_directive *by = choices->by[setting];
        if (!by)
            continue;
        int64_t facts[] = {(int64_t)node, setting,   by->is_boundary, by->rows,
                           by->columns,   by->depth, by->placement};
        graph->hash = XXH3_64bits_withSeed(facts, sizeof facts, graph->hash);
    }
}

typedef struct {
    npu_ir_graph *graph;
    const npu_choices *choices;
    npu_names nodes;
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
        const npu_survey_node *node = npu_names_find(&a->nodes, region->nodes[i]);
        const npu_directive *directive = node ? a->choices[node->index].by[setting] : NULL;
        if (!directive || (setting == NPU_SETS_TILE && !node->macs))
            continue;
        if (directive != latest)
            worked = apply_to_ops(a, setting, directive);
        latest = directive;
        works[node->index] |= worked;
    }
}

void npu_directives_apply(npu_scope *scope, npu_ir_graph *graph, const npu_survey *survey,
                          const npu_choices *choices)
{
    for (size_t n = 0; n < survey->node_count; n++)
        mix_into_hash(graph, n, &choices[n]);
    bool *tiled = NPU_NEW(scope, bool, survey->node_count);
    bool *placed = NPU_NEW(scope, bool, survey->node_count);
    application a = {graph, choices, nodes_by_label(scope, survey),
                     .gives_result = find_results(scope, graph)};
    for (const npu_ir_op *ops = graph->ops.items; a.end < graph->ops.count; a.first = a.end) {
        while (a.end < graph->ops.count && ops[a.end].region == ops[a.first].region)
            a.end++;
        apply_to_region(&a, NPU_SETS_TILE, tiled);
        apply_to_region(&a, NPU_SETS_PLACEMENT, placed);
    }
    npu_directives_require(scope, survey, choices, NPU_SETS_TILE, tiled,
                           "a tile size is for convolutions and matrix products");
    npu_directives_require(scope, survey, choices, NPU_SETS_PLACEMENT, placed,
                           "its result is a constant or a graph output, and those live in "
                           "external memory");
}
