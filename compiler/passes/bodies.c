#include "compiler/passes/bodies.h"

#include <inttypes.h>

#include "compiler/graph/build.h"
#include "compiler/graph/limits.h"
#include "compiler/ops/kit/delimiters.h"
#include "compiler/sizes/sizing.h"

enum { MAX_UNROLLED_PASSES = 1 << 12 };

typedef void opener(npu_opening *o);

static npu_edges edges_from(npu_edges all, size_t first, size_t end)
{
    return first < end ? (npu_edges){all.items + first, end - first, end - first} : (npu_edges){0};
}

static npu_edges joined(const npu_opening *o, npu_edges a, npu_edges b)
{
    a.capacity = a.count; /* so that a push copies them first */
    for (size_t i = 0; i < b.count; i++)
        NPU_PUSH(o->scope, &a, b.items[i]);
    return a;
}

#define EDGES(...)                                                                                 \
    ((npu_edges){(npu_edge *[]){__VA_ARGS__},                                                      \
                 .count = sizeof((npu_edge *[]){__VA_ARGS__}) / sizeof(npu_edge *)})

static void give_all(npu_opening *o, npu_edges results)
{
    for (size_t i = 0; i < results.count; i++)
        npu_opening_give(o, i, results.items[i]);
}

/* ---- If ---- */

static void take_branch(npu_opening *o)
{
    npu_node *node = o->node;
    bool holds = npu_node_int(node, 0, "cond");
    give_all(o, npu_opening_copy(o, holds ? "then_branch" : "else_branch", NULL));
}

static void run_branches(npu_opening *o)
{
    npu_edges merged = {0};
    for (int unless = 0; unless < 2; unless++) {
        npu_opening_enter(o, o->node->inputs.items[0], 1, (npu_edges){0});
        npu_set_int(o->enter, "unless", unless);
        npu_edges results = npu_opening_copy(o, unless ? "else_branch" : "then_branch", NULL);
        merged =
            npu_opening_leave(o, &npu_merge_operator, joined(o, results, merged), results.count)
                ->outputs;
    }
    give_all(o, merged);
}

/* Whether it follows only from inputs that are flags or numbers, and not from floats. */
static bool is_setting(const npu_opening *o, npu_edge *condition, bool is_given)
{
    npu_edges pending = {0};
    npu_names seen = {0};
    NPU_PUSH(o->scope, &pending, condition);
    while (pending.count) {
        npu_edge *edge = pending.items[--pending.count];
        if (!edge || edge->is_constant || npu_names_find(&seen, edge->name))
            continue;
        *npu_names_place(o->scope, &seen, edge->name) = edge;
        if (npu_dtype_is_float(edge->type) || (is_given && edge->is_input && !edge->given))
            return false;
        if (edge->captured)
            NPU_PUSH(o->scope, &pending, edge->captured);
        else if (edge->producer && edge->producer->traits & NPU_DELIMITS)
            return false;
        else if (edge->producer)
            pending = joined(o, pending, edge->producer->inputs);
    }
    return true;
}

/* ---- What Loop and Scan share ---- */

static npu_edge *cast(npu_opening *o, npu_edge *x, npu_dtype type)
{
    return npu_opening_with(NPU_ADD(o, "Cast", x), "to", type);
}

/* One with a new first axis. */
static npu_edge *stacked(npu_opening *o, npu_edges rows)
{
    if (!rows.count)
        NPU_UNSUPPORTED(o, "it has no pass, so the shape of what it collects is unknown");
    for (size_t i = 0; i < rows.count; i++) {
        npu_shape shape = rows.items[i]->shape;
        npu_shape_insert(o->scope, &shape, 0, 1);
        rows.items[i] = npu_opening_reshape(o, rows.items[i], shape);
    }
    return npu_opening_with(npu_opening_add(o, "Concat", rows.items, rows.count), "axis", 0);
}

/* ---- Loop ---- */

static npu_edges first_values(const npu_node *node)
{
    return edges_from(node->inputs, 2, node->inputs.count);
}

/* The body's first two inputs are scalars, unless it declares them as lists. */
static npu_edges copy_loop_body(npu_opening *o, npu_edge *pass, npu_edges carried)
{
    const npu_graph *body = NPU_ATTR(o->node, "body", GRAPH)->graph;
    npu_edge *first[] = {pass, npu_opening_true(o)};
    for (size_t i = 0; i < NPU_COUNT(first); i++) {
        const npu_edge *input = body->inputs.items[i];
        if (input && input->declared && input->declared->shape.rank == 1)
            first[i] = npu_opening_reshape(o, first[i], NPU_DIMS(1));
    }
    return npu_opening_copy(o, "body", joined(o, EDGES(first[0], first[1]), carried).items);
}

static bool holds(npu_edge *condition)
{
    if (condition->type != NPU_BOOL || npu_edge_count(condition) != 1)
        NPU_INVALID(condition->graph, "its condition '%s' is not one bool", condition->name);
    return *npu_edge_ints(condition, "its condition") != 0;
}

/* The first of those inferred that cannot run; or NULL. */
static const npu_node *first_refused(const npu_opening *o)
{
    for (npu_node **node = o->inferred.items; node < NPU_END(o->inferred); node++)
        if ((*node)->refusal.status)
            return *node;
    return NULL;
}

static _Noreturn void refuse_pass(npu_opening *o, int64_t pass)
{
    o->has_failed = true;
    if (first_refused(o))
        npu_node_throw_refusal(first_refused(o));
    if (pass < MAX_UNROLLED_PASSES)
        NPU_UNSUPPORTED(o, "its body uses the result of a node that cannot run");
    NPU_UNSUPPORTED(o, "it must be unrolled, and has more than %d passes", MAX_UNROLLED_PASSES);
}

/* Whether the body's condition is the one that it is given, or a constant. */
static bool never_ends_early(const npu_node *node)
{
    const npu_graph *body = NPU_ATTR(node, "body", GRAPH)->graph;
    const npu_edge *from = body->outputs.items[0];
    while (from && from->producer &&
           (npu_node_is(from->producer, "Identity") || npu_node_is(from->producer, "Cast")))
        from = npu_node_optional(from->producer, 0);
    return !npu_node_optional(node, 1) || from == body->inputs.items[1] ||
           (from &&
            (from->is_weight || (from->producer && npu_node_is(from->producer, "Constant"))));
}

/* What the passes of a loop have copied so far. */
typedef struct {
    size_t before, in_first;
} node_tally;

/* Where many nodes have gone to equal passes, the rest are taken to be like them. */
static void check_growth(npu_opening *o, node_tally *tally, int64_t done, int64_t trips)
{
    enum { TELLING_NODES = NPU_MAX_NODES / 16 };
    size_t copied = o->c->copied_nodes - tally->before;
    tally->in_first = done == 1 ? copied : tally->in_first;
    if (done < 2 || copied < TELLING_NODES || copied != tally->in_first * (size_t)done ||
        trips <= (int64_t)(NPU_MAX_NODES / tally->in_first) || !never_ends_early(o->node))
        return;
    o->has_failed = true;
    NPU_UNSUPPORTED(o,
                    "it must be unrolled, to %zu nodes in each of %" PRId64
                    " passes; the limit is %d nodes in all",
                    tally->in_first, trips, NPU_MAX_NODES);
}

static void unroll_loop(npu_opening *o)
{
    const npu_node *node = o->node;
    int64_t trips = npu_node_optional(node, 0) ? npu_node_int(node, 0, "M") : INT64_MAX;
    npu_edge *condition = npu_node_optional(node, 1);
    npu_edges carried = first_values(node);
    npu_edges *rows = NPU_NEW(o->scope, npu_edges, node->outputs.count);
    node_tally tally = {.before = o->c->copied_nodes};
    for (int64_t pass = 0; pass < trips && (!condition || holds(condition)); pass++) {
        if (pass == MAX_UNROLLED_PASSES)
            refuse_pass(o, pass);
        npu_edges results = copy_loop_body(o, npu_opening_int(o, pass), carried);
        if (!npu_opening_infer(o))
            refuse_pass(o, pass);
        check_growth(o, &tally, pass + 1, trips);
        condition = condition ? results.items[0] : NULL;
        carried = edges_from(results, 1, 1 + carried.count);
        for (size_t i = carried.count; i < node->outputs.count; i++)
            NPU_PUSH(o->scope, &rows[i], results.items[1 + i]);
    }
    for (size_t i = 0; i < node->outputs.count; i++)
        if (node->outputs.items[i])
            npu_opening_give(o, i, i < carried.count ? carried.items[i] : stacked(o, rows[i]));
}

/* Either may be NULL, for true. */
static npu_edge *both(npu_opening *o, npu_edge *a, npu_edge *b)
{
    return a && b ? NPU_ADD(o, "And", a, b) : a ? a : b;
}

static npu_edge *unless_true(npu_edge *condition)
{
    return condition && condition->is_constant && holds(condition) ? NULL : condition;
}

static bool collects(const npu_node *node)
{
    for (size_t i = first_values(node).count; i < node->outputs.count; i++)
        if (npu_edge_is_used(node->outputs.items[i]))
            return true;
    return false;
}

/* The user's bound for the rows that it collects, unless the graph's is lower. Otherwise 0. */
static int64_t limited_rows(const npu_opening *o)
{
    const npu_edge *trips = npu_node_optional(o->node, 0);
    int64_t most = trips && trips->is_constant ? npu_node_int(o->node, 0, "M") : INT64_MAX;
    const npu_size_limit *limit =
        npu_limit_of(&(npu_sizer){.limits = o->c->options.size_limits}, o->node, most > INT32_MAX);
    return collects(o->node) && limit && limit->most < most ? limit->most : 0;
}

/* The most passes that it can have, or INT64_MAX. */
static int64_t most_passes(const npu_opening *o, int64_t limit)
{
    const npu_node *node = o->node;
    npu_edge *trips = npu_node_optional(node, 0);
    bool needs_bound = collects(node) && !limit;
    int64_t most = trips && (trips->is_constant || (needs_bound && is_setting(o, trips, true)))
                       ? npu_node_int(node, 0, "M")
                       : INT64_MAX;
    if (most > INT32_MAX && needs_bound)
        NPU_UNSUPPORTED(o, "it collects a result of each pass, and nothing bounds those; give "
                           "--max-size");
    return most > INT32_MAX || limit ? INT64_MAX : npu_max(most, 0);
}

/* The passes so far. They are looked up if the user bounds them, so that one more is a fault. */
static npu_edge *passes_done(npu_opening *o, npu_edge *pass, int64_t limit)
{
    npu_edge *one = npu_opening_int(o, 1);
    if (!limit)
        return NPU_ADD(o, "Add", pass, one);
    npu_edge *all = NPU_ADD(o, "Range", one, npu_opening_int(o, limit + 1), one);
    npu_edge *done = NPU_ADD(o, "Gather", all, pass);
    done->producer->name = npu_format(o->scope, "%s::max_size", o->node->label);
    return done;
}

/* The rows of the passes that there were. */
static npu_edge *first_rows(npu_opening *o, npu_edge *table, npu_edge *count, int64_t rows)
{
    npu_edge *places =
        NPU_ADD(o, "Range", npu_opening_int(o, 0), npu_opening_int(o, rows), npu_opening_int(o, 1));
    return npu_opening_with(NPU_ADD(o, "Compress", table, NPU_ADD(o, "Less", places, count)),
                            "axis", 0);
}

static void run_loop(npu_opening *o)
{
    const npu_node *node = o->node;
    int64_t limit = limited_rows(o), most = most_passes(o, limit);
    int64_t passes = most > 1 && most < INT64_MAX ? most : 0;
    npu_edge *trips = npu_node_optional(node, 0), *zero = npu_opening_int(o, 0);
    trips = trips && !passes && !(trips->is_constant && most > 1) ? trips : NULL;
    npu_edge *starts = both(o, unless_true(npu_node_optional(node, 1)),
                            trips ? NPU_ADD(o, "Less", zero, trips) : NULL);
    /* One more is carried, for what it collects: the passes so far. */
    size_t count = first_values(node).count;
    npu_edges counter = collects(node) ? EDGES(zero) : (npu_edges){0};
    npu_opening_enter(o, starts, passes, joined(o, first_values(node), counter));
    npu_edge *pass = cast(o, o->enter->outputs.items[0], NPU_I64);
    npu_edge *done = passes_done(o, pass, limit);
    npu_edge *has_more = trips ? NPU_ADD(o, "Less", done, npu_opening_capture(o, trips)) : NULL;
    npu_edges results = copy_loop_body(o, pass, edges_from(o->enter->outputs, 1, 1 + count));
    bool has_condition = npu_opening_infer(o) && npu_node_optional(node, 1);
    npu_edge *again = both(o, has_condition ? unless_true(results.items[0]) : NULL, has_more);
    npu_edges next = joined(o, EDGES(again), edges_from(results, 1, 1 + count));
    if (counter.count)
        next =
            joined(o, joined(o, next, EDGES(done)), edges_from(results, 1 + count, results.count));
    npu_node *end = npu_opening_leave(o, &npu_repeat_operator, next, next.count - 1);
    int64_t rows = limit ? limit : counter.count ? most : 0;
    npu_set_int(end, "rows", rows);
    give_all(o, edges_from(end->outputs, 0, count));
    for (size_t i = count; counter.count && i < node->outputs.count; i++) {
        npu_edge *table = end->outputs.items[i + 1];
        npu_opening_give(
            o, i, starts || again ? first_rows(o, table, end->outputs.items[count], rows) : table);
    }
}

/* ---- Scan ---- */

static int64_t listed(const npu_node *node, const char *name, size_t index)
{
    npu_ints list = npu_attr_ints(node, name);
    return (int64_t)index < list.count ? list.items[index] : 0;
}

static npu_edge *reversed(npu_opening *o, npu_edge *table, int64_t rows)
{
    int64_t *places = NPU_NEW(o->scope, int64_t, (size_t)rows);
    for (int64_t i = 0; i < rows; i++)
        places[i] = rows - 1 - i;
    return NPU_ADD(o, "Gather", table,
                   npu_build_ints(o->c->graph, o->node->label, NPU_DIMS(rows), places));
}

static void give_scanned(npu_opening *o, size_t output, size_t index, npu_edge *table, int rank,
                         int64_t rows)
{
    if (listed(o->node, "scan_output_directions", index))
        table = reversed(o, table, rows);
    int axis = npu_node_axis(o->node, listed(o->node, "scan_output_axes", index), rank);
    npu_shape order = {.rank = rank};
    for (int d = 0; d < rank; d++)
        order.dims[d] = d == axis ? 0 : d + (d < axis);
    table = NPU_ADD(o, "Transpose", table);
    npu_set_dims(table->producer, "perm", order);
    npu_opening_give(o, output, table);
}

static int scanned_axis(const npu_node *node, size_t first, size_t index)
{
    return npu_node_axis(node, listed(node, "scan_input_axes", index),
                         npu_input_shape(node, first + index)->rank);
}

static void run_scan(npu_opening *o)
{
    const npu_node *node = o->node;
    size_t scanned = (size_t)npu_attr_int(node, "num_scan_inputs", 0);
    size_t count = node->inputs.count - scanned;
    int64_t rows = npu_input_shape(node, count)->dims[scanned_axis(node, count, 0)];
    if (rows < 1 || rows > NPU_MAX_READ_ELEMENTS)
        NPU_UNSUPPORTED(o, "it scans %" PRId64 " elements; expected 1 to %d", rows,
                        NPU_MAX_READ_ELEMENTS);
    npu_opening_enter(o, NULL, rows > 1 ? rows : 0, edges_from(node->inputs, 0, count));
    npu_edges inputs = joined(o, (npu_edges){0}, edges_from(o->enter->outputs, 1, 1 + count));
    npu_edge *pass = o->enter->outputs.items[0];
    for (size_t i = 0; i < scanned; i++) {
        npu_edge *all = node->inputs.items[count + i], *place = pass;
        int axis = scanned_axis(node, count, i);
        if (all->shape.dims[axis] != rows)
            NPU_INVALID(o, "the inputs that it scans differ in length");
        if (listed(node, "scan_input_directions", i))
            place = NPU_ADD(o, "Sub", cast(o, npu_opening_int(o, rows - 1), NPU_I32), pass);
        npu_edge *row = NPU_ADD(o, "Gather", npu_opening_capture(o, all), place);
        NPU_PUSH(o->scope, &inputs, npu_opening_with(row, "axis", axis));
    }
    npu_edges results = npu_opening_copy(o, "body", inputs.items);
    npu_edge *again = rows > 1 ? NULL : NPU_ADD(o, "Not", npu_opening_true(o));
    npu_node *end =
        npu_opening_leave(o, &npu_repeat_operator, joined(o, EDGES(again), results), results.count);
    npu_set_int(end, "rows", rows);
    give_all(o, edges_from(end->outputs, 0, count));
    bool is_typed = npu_opening_infer(o);
    for (size_t i = count; i < results.count; i++) {
        npu_edge *table = end->outputs.items[i];
        if (is_typed)
            give_scanned(o, i, i - count, table, table->shape.rank, rows);
        else
            npu_opening_give(o, i, table);
    }
}

/* ---- SequenceMap ---- */

static void map_sequence(npu_opening *o)
{
    npu_edges given = o->node->inputs;
    size_t length = given.items[0]->items.count, count = o->node->outputs.count;
    npu_edges *results = NPU_NEW(o->scope, npu_edges, count);
    for (size_t item = 0; item < length; item++) {
        npu_edges inputs = {0};
        for (npu_edge **input = given.items; input < NPU_END(given); input++) {
            if ((*input)->is_sequence && (*input)->items.count != length)
                NPU_INVALID(o, "its sequences differ in length");
            NPU_PUSH(o->scope, &inputs,
                     (*input)->is_sequence ? (*input)->items.items[item] : *input);
        }
        npu_edges outputs = npu_opening_copy(o, "body", inputs.items);
        for (size_t i = 0; i < count; i++)
            NPU_PUSH(o->scope, &results[i], outputs.items[i]);
    }
    for (size_t i = 0; i < count; i++)
        npu_opening_give(o, i, npu_opening_add(o, "SequenceConstruct", results[i].items, length));
}

/* ---- Choosing the way ---- */

typedef struct {
    npu_opening opening;
    opener *open;
    npu_refusal refusal;
} attempt;

static void run_attempt(npu_scope *scope, void *user)
{
    (void)scope;
    attempt *a = user;
    a->open(&a->opening);
    npu_opening_infer(&a->opening);
}

static bool succeeds(attempt *a, opener *open)
{
    a->open = open;
    a->refusal = npu_refusal_of(a->opening.scope, run_attempt, a);
    return !a->refusal.status && !a->opening.has_failed;
}

/* Whether the device cannot run the body as a loop, and unrolling it failed only on the way. */
static bool needed_unrolling(const attempt *rolled, const attempt *unrolled)
{
    const npu_node *refused = first_refused(&rolled->opening);
    return unrolled->open == unroll_loop && unrolled->opening.has_failed && refused &&
           refused->traits & NPU_DELIMITS;
}

npu_nodes npu_open_body(npu_compilation *c, npu_node *node, npu_inferrer *infer)
{
    attempt first = {.opening = {c, c->scope, infer, .node = node}}, second = first, *kept = &first;
    npu_edge *condition = npu_node_is(node, "If") ? node->inputs.items[0] : NULL;
    bool is_known =
        condition && (condition->is_constant ||
                      (!c->options.keeps_branches && is_setting(&first.opening, condition, true)));
    opener *ways[2] = {npu_node_is(node, "Scan") ? run_scan : map_sequence};
    if (npu_node_is(node, "Loop")) {
        ways[0] = run_loop;
        ways[1] = unroll_loop;
    }
    if (condition) {
        ways[is_known] = condition->is_constant ? NULL : run_branches;
        ways[!is_known] = take_branch;
    }
    /* Nodes that cannot run say more than a way that could not even begin, unless all that this
     * lacks is the value of a flag. */
    if (!succeeds(&first, ways[0]) && ways[1] && !(is_known && !first.refusal.status))
        kept = succeeds(&second, ways[1]) || !second.refusal.status ||
                       needed_unrolling(&first, &second) ||
                       (condition && !is_known && is_setting(&first.opening, condition, false))
                   ? &second
                   : &first;
    /* The other attempt may have claimed the outputs. */
    npu_nodes_claim_outputs(kept->refusal.status ? (npu_nodes){&node, .count = 1}
                                                 : kept->opening.inferred);
    if (kept->refusal.status)
        npu_throw(c->scope, kept->refusal.status, "%s", kept->refusal.message);
    if (condition && kept->open == take_branch && !condition->is_constant &&
        !c->graph->chosen_by_input)
        c->graph->chosen_by_input = node;
    return kept->opening.inferred;
}
