/* Follows one element back through the nodes. Its index is made of elements too, so a view only
 * changes the index. What no rule covers may be anything. */
#include "compiler/attention/element.h"

#include <math.h>

#include "base/math.h"
#include "compiler/graph/limits.h"
#include "compiler/lower/operator.h"

enum {
    DEEPEST = 128,
    MOST_STEPS = 4096, /* for one question */
    LONGEST_LIST = NPU_MAX_RANK,
    MOST_BORDERS = 2, /* between the kinds of a table's diagonals */
};

typedef struct {
    npu_element at[NPU_MAX_RANK];
} place;

typedef npu_element rule(npu_prover *p, const npu_node *node, const place *at);

/* What is kept of a tensor between questions. */
typedef struct {
    bool has_rule, knows_steadiness, is_steady;
    rule *rule;
    const double *values; /* of a small constant */
    struct extremes {
        double low, high;
    } * diagonals; /* of a table, from its lower left corner */
} facts;

struct npu_prover {
    npu_scope *scope;
    const npu_growth *growth;
    npu_domain in;
    int depth, steps;
    NPU_VEC(facts *) facts; /* by tensor */
};

static npu_element element_at(npu_prover *p, npu_edge *tensor, const place *at);

static facts *facts_of(npu_prover *p, const npu_edge *tensor)
{
    while (p->facts.count <= tensor->index)
        NPU_PUSH(p->scope, &p->facts, NULL);
    facts **own = &p->facts.items[tensor->index];
    return *own ? *own : (*own = NPU_NEW(p->scope, facts, 1));
}

/* An axis that grows with each row has at least as many elements as the past has rows. */
int npu_axis_growth(const npu_prover *p, const npu_edge *tensor, int axis)
{
    if (!p->in.most || tensor->is_fixed || tensor->shape.dims[axis] < p->in.most)
        return 0;
    return p->growth->of(p->growth->user, tensor, axis);
}

static npu_element size_of(npu_prover *p, const npu_edge *tensor, int axis)
{
    int growth = npu_axis_growth(p, tensor, axis);
    double size = (double)tensor->shape.dims[axis];
    return growth < 0 ? npu_bounded(0, size) : npu_linear(&p->in, size, NPU_AT_GROWTH, growth);
}

static place anywhere(const npu_edge *tensor)
{
    place at;
    for (int d = 0; d < tensor->shape.rank; d++)
        at.at[d] = npu_bounded(0, (double)npu_max(tensor->shape.dims[d] - 1, 0));
    return at;
}

static const npu_shape *result_shape(const npu_node *node)
{
    return &node->outputs.items[0]->shape;
}

static npu_element broadcast_from(npu_prover *p, npu_edge *tensor, const place *at, int rank)
{
    place own;
    for (int d = 0; d < tensor->shape.rank; d++)
        own.at[d] =
            tensor->shape.dims[d] == 1 ? npu_exactly(0) : at->at[d + rank - tensor->shape.rank];
    return element_at(p, tensor, &own);
}

static npu_element operand(npu_prover *p, const npu_node *node, size_t input, const place *at)
{
    return broadcast_from(p, node->inputs.items[input], at, result_shape(node)->rank);
}

static npu_element item_of(npu_prover *p, npu_edge *list, int64_t index)
{
    place at = anywhere(list);
    if (index >= 0 && list->shape.rank == 1)
        at.at[0] = npu_exactly((double)index);
    return element_at(p, list, &at);
}

/* ---- Arithmetic ---- */

static npu_element same(npu_prover *p, const npu_node *node, const place *at)
{
    return operand(p, node, 0, at);
}

static npu_element typed(const npu_node *node, npu_element x)
{
    return npu_converted(x, node->outputs.items[0]->type);
}

static npu_element cast(npu_prover *p, const npu_node *node, const place *at)
{
    return typed(node, operand(p, node, 0, at));
}

static npu_element neg(npu_prover *p, const npu_node *node, const place *at)
{
    return typed(node, npu_multiple(&p->in, operand(p, node, 0, at), npu_exactly(-1)));
}

static npu_element logical_not(npu_prover *p, const npu_node *node, const place *at)
{
    return npu_negated(operand(p, node, 0, at));
}

static npu_element arithmetic(npu_prover *p, const npu_node *node, const place *at)
{
    npu_element a = operand(p, node, 0, at), b = operand(p, node, 1, at);
    return typed(node, (npu_node_is(node, "Add")   ? npu_sum
                        : npu_node_is(node, "Sub") ? npu_difference
                                                   : npu_multiple)(&p->in, a, b));
}

static npu_element extreme(npu_prover *p, const npu_node *node, const place *at)
{
    double (*pick)(double, double) = npu_node_is(node, "Min And") ? fmin : fmax;
    npu_element y = operand(p, node, 0, at);
    for (size_t i = 1; i < node->inputs.count; i++) {
        if (npu_node_is(node, "And") && npu_element_is(y, 0))
            break;
        npu_element x = operand(p, node, i, at);
        y = npu_bounded(pick(y.low, x.low), pick(y.high, x.high));
    }
    return y;
}

static npu_element compare(npu_prover *p, const npu_node *node, const place *at)
{
    npu_element a = operand(p, node, 0, at), b = operand(p, node, 1, at);
    if (npu_node_is(node, "Equal"))
        return npu_is_equal(&p->in, a, b);
    npu_element y = npu_node_is(node, "GreaterOrEqual Less") ? npu_is_at_least(&p->in, a, b)
                                                             : npu_is_at_least(&p->in, b, a);
    return npu_node_is(node, "Less Greater") ? npu_negated(y) : y;
}

static npu_element where(npu_prover *p, const npu_node *node, const place *at)
{
    npu_element condition = operand(p, node, 0, at);
    npu_element y = operand(p, node, condition.high != 0 ? 1 : 2, at);
    return condition.low == condition.high ? y : npu_either(y, operand(p, node, 2, at));
}

static npu_element running_sum(npu_prover *p, const npu_node *node, const place *at)
{
    (void)at;
    npu_edge *x = node->inputs.items[0];
    npu_element terms = npu_bounded(0, (double)npu_edge_count(x));
    return typed(node, npu_multiple(&p->in, item_of(p, x, NPU_ANY_INDEX), terms));
}

/* ---- Sources ---- */

static npu_element range(npu_prover *p, const npu_node *node, const place *at)
{
    npu_element first = item_of(p, node->inputs.items[0], 0);
    npu_element step = item_of(p, node->inputs.items[2], 0);
    p->in.question->differs_by_query |=
        !at->at[0].is_linear || at->at[0].factors[NPU_AT_QUERY] != 0;
    return typed(node, npu_sum(&p->in, first, npu_multiple(&p->in, at->at[0], step)));
}

static npu_element shape(npu_prover *p, const npu_node *node, const place *at)
{
    const npu_edge *x = node->inputs.items[0];
    int start = npu_clamp_axis(npu_attr_int(node, "start", 0), x->shape.rank);
    npu_element y = npu_bounded(0, INT32_MAX);
    for (int d = 0, found = 0; d < result_shape(node)->dims[0]; d++)
        if (d >= at->at[0].low && d <= at->at[0].high)
            y = found++ ? npu_either(y, size_of(p, x, start + d)) : size_of(p, x, start + d);
    return y;
}

static npu_element filled(npu_prover *p, const npu_node *node, const place *at)
{
    (void)at;
    const npu_attribute *value = NPU_ATTR(node, "value", TENSOR);
    if (!value)
        return npu_exactly(0);
    const void *bytes = npu_ir_constant_bytes(p->scope, value->tensor->elements);
    return npu_exactly(npu_element_value(bytes, value->tensor->type, 0));
}

/* ---- Views ---- */

/* Only axes of one element may come or go. */
static npu_element reshape(npu_prover *p, const npu_node *node, const place *at)
{
    npu_edge *x = node->inputs.items[0];
    const npu_shape *y = result_shape(node);
    place own = anywhere(x);
    for (int d = 0, from = 0; d < x->shape.rank; d++) {
        if (x->shape.dims[d] == 1)
            continue;
        while (from < y->rank && y->dims[from] == 1)
            from++;
        if (from == y->rank || y->dims[from] != x->shape.dims[d])
            return item_of(p, x, NPU_ANY_INDEX);
        own.at[d] = at->at[from++];
    }
    return element_at(p, x, &own);
}

static npu_element transpose(npu_prover *p, const npu_node *node, const place *at)
{
    int rank = result_shape(node)->rank;
    npu_ints perm = npu_attr_ints(node, "perm");
    place own;
    for (int d = 0; d < rank; d++)
        own.at[perm.count ? npu_node_axis(node, perm.items[d], rank) : rank - 1 - d] = at->at[d];
    return element_at(p, node->inputs.items[0], &own);
}

static npu_element tile(npu_prover *p, const npu_node *node, const place *at)
{
    npu_edge *x = node->inputs.items[0];
    place own = anywhere(x);
    for (int d = 0; d < x->shape.rank; d++)
        if (x->shape.dims[d] == result_shape(node)->dims[d])
            own.at[d] = at->at[d];
    return element_at(p, x, &own);
}

static npu_element slice_start(npu_prover *p, const npu_node *node, int axis)
{
    npu_edge *x = node->inputs.items[0], *listed = npu_node_optional(node, 1);
    npu_ints starts = npu_node_ints(node, "starts", 1), axes = npu_node_ints(node, "axes", 3);
    npu_ints steps = npu_node_ints(node, "steps", 4);
    npu_element unknown = npu_bounded(0, (double)x->shape.dims[axis]);
    for (int64_t i = 0; i < starts.count; i++) {
        if (npu_node_axis(node, axes.count ? axes.items[i] : i, x->shape.rank) != axis)
            continue;
        if (steps.count && steps.items[i] != 1)
            return unknown;
        npu_element start =
            listed && p->in.most ? item_of(p, listed, i) : npu_exactly((double)starts.items[i]);
        if (start.high < 0)
            start = npu_sum(&p->in, start, size_of(p, x, axis));
        else if (start.low < 0)
            return unknown;
        return start.high <= 0 ? npu_exactly(0) : start.low >= 0 ? start : unknown;
    }
    return npu_exactly(0);
}

static npu_element slice(npu_prover *p, const npu_node *node, const place *at)
{
    npu_edge *x = node->inputs.items[0];
    place own = anywhere(x);
    for (int d = 0; d < x->shape.rank; d++) {
        npu_element start = slice_start(p, node, d);
        if (start.is_linear)
            own.at[d] = npu_sum(&p->in, start, at->at[d]);
    }
    return element_at(p, x, &own);
}

static npu_element concat(npu_prover *p, const npu_node *node, const place *at)
{
    int axis = npu_node_own_axis(node, 0), found = 0;
    npu_element y = npu_anything(node->outputs.items[0]->type);
    place own = *at;
    for (size_t i = 0; i < node->inputs.count && own.at[axis].high >= 0; i++) {
        npu_edge *x = node->inputs.items[i];
        npu_element size = size_of(p, x, axis);
        if (size.high > 0 && npu_is_at_least(&p->in, own.at[axis], size).low == 0) {
            npu_element part = element_at(p, x, &own);
            y = found++ ? npu_either(y, part) : part;
        }
        own.at[axis] = npu_difference(&p->in, own.at[axis], size);
    }
    return y;
}

static npu_element gather(npu_prover *p, const npu_node *node, const place *at)
{
    npu_edge *x = node->inputs.items[0], *indices = node->inputs.items[1];
    int axis = npu_node_own_axis(node, 0), rank = indices->shape.rank;
    place own = anywhere(x), of_index = {0};
    for (int d = 0; d < rank; d++)
        of_index.at[d] = at->at[axis + d];
    npu_element index = element_at(p, indices, &of_index);
    if (index.high < 0)
        index = npu_sum(&p->in, index, size_of(p, x, axis));
    if (index.is_linear && index.low >= 0)
        own.at[axis] = index;
    for (int d = 0; d < x->shape.rank; d++)
        if (d != axis)
            own.at[d] = at->at[d < axis ? d : d + rank - 1];
    return element_at(p, x, &own);
}

static npu_element gather_anywhere(npu_prover *p, const npu_node *node, const place *at)
{
    (void)at;
    p->in.question->differs_by_query = true;
    return item_of(p, node->inputs.items[0], NPU_ANY_INDEX);
}

/* PyTorch writes an assignment to a whole tensor so: each update goes to its own place. */
static npu_element scatter(npu_prover *p, const npu_node *node, const place *at)
{
    npu_edge *indices = node->inputs.items[1], *updates = node->inputs.items[2];
    int rank = result_shape(node)->rank;
    bool is_whole = npu_shape_equal(&updates->shape, result_shape(node)) &&
                    indices->shape.rank == rank + 1 &&
                    !npu_attr_choice(node, "reduction", "none add mul max min");
    for (int d = 0; is_whole && d < rank; d++) {
        place own = *at;
        own.at[rank] = npu_exactly(d);
        is_whole = npu_is_same(element_at(p, indices, &own), at->at[d]);
    }
    return is_whole ? element_at(p, updates, at) : npu_anything(updates->type);
}

static npu_element triangle(npu_prover *p, const npu_node *node, const place *at)
{
    int rank = result_shape(node)->rank;
    npu_edge *given = npu_node_optional(node, 1);
    npu_element border = given ? item_of(p, given, 0) : npu_exactly(0);
    npu_element diagonal = npu_difference(&p->in, at->at[rank - 1], at->at[rank - 2]);
    npu_element is_kept = npu_attr_int(node, "upper", 1)
                              ? npu_is_at_least(&p->in, diagonal, border)
                              : npu_is_at_least(&p->in, border, diagonal);
    p->in.question->differs_by_query = true;
    if (is_kept.high == 0)
        return npu_exactly(0);
    npu_element x = element_at(p, node->inputs.items[0], at);
    return is_kept.low != 0 ? x : npu_either(x, npu_exactly(0));
}

static rule *rule_for(const npu_node *node)
{
    static const struct {
        const char *types;
        rule *rule;
    } RULES[] = {
        {"Reshape Unsqueeze Squeeze Flatten", reshape},
        {"Identity Expand", same},
        {"Cast CastLike", cast},
        {"Add Sub Mul", arithmetic},
        {"Gather", gather},
        {"Shape", shape},
        {"Concat", concat},
        {"Slice", slice},
        {"Where", where},
        {"And Or Min Max", extreme},
        {"Equal Less LessOrEqual Greater GreaterOrEqual", compare},
        {"Neg", neg},
        {"Not", logical_not},
        {"CumSum", running_sum},
        {"Range", range},
        {"ConstantOfShape", filled},
        {"Transpose", transpose},
        {"Tile", tile},
        {"GatherND GatherElements", gather_anywhere},
        {"ScatterND", scatter},
        {"Trilu", triangle},
    };
    /* Before opset 7 an operand may broadcast from any axis. */
    if (!node || node->custom || node->is_sized || node->takes_bounds || node->opset < 7)
        return NULL;
    for (size_t i = 0; i < NPU_COUNT(RULES); i++)
        if (npu_node_is(node, RULES[i].types))
            return RULES[i].rule;
    return NULL;
}

/* ---- Tensors without a rule ---- */

static void widen(struct extremes *range, double value)
{
    range->low = isnan(value) ? -INFINITY : fmin(range->low, value);
    range->high = isnan(value) ? INFINITY : fmax(range->high, value);
}

static const struct extremes *diagonals_of(npu_prover *p, npu_edge *table, int64_t rows,
                                           int64_t columns)
{
    facts *own = facts_of(p, table);
    if (own->diagonals)
        return own->diagonals;
    const void *bytes = npu_ir_constant_bytes(p->scope, npu_edge_elements(table, "a mask"));
    own->diagonals = NPU_NEW(p->scope, struct extremes, (size_t)(rows + columns - 1));
    for (int64_t d = 0; d < rows + columns - 1; d++)
        own->diagonals[d] = (struct extremes){INFINITY, -INFINITY};
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            widen(&own->diagonals[rows - 1 - row + column],
                  npu_element_value(bytes, table->type, row * columns + column));
    return own->diagonals;
}

/* A stored mask. False unless it is one matrix, whose diagonals are the keys' leads. */
static bool read_table(npu_prover *p, npu_edge *table, const place *at, npu_element *y)
{
    int rank = table->shape.rank;
    int64_t columns = table->shape.dims[rank - 1], rows = npu_edge_count(table) / columns;
    npu_element row = rank > 1 ? at->at[rank - 2] : npu_exactly(0);
    double factor, offset;
    if ((rank > 1 && rows != table->shape.dims[rank - 2]) ||
        !npu_follows_lead(&p->in, npu_difference(&p->in, at->at[rank - 1], row), &factor,
                          &offset) ||
        factor != 1)
        return false;
    const struct extremes *diagonals = diagonals_of(p, table, rows, columns);
    npu_leads leads = p->in.question->leads;
    int64_t shift = (int64_t)offset + rows - 1, first = npu_max(leads.first + shift, 0);
    int64_t last = npu_min(leads.last + shift, rows + columns - 2), border = 0, borders = 0;
    struct extremes all = {INFINITY, -INFINITY};
    for (int64_t d = first; d <= last; d++) {
        widen(&all, diagonals[d].low);
        widen(&all, diagonals[d].high);
        if (d > first && (diagonals[d].low != diagonals[d - 1].low ||
                          diagonals[d].high != diagonals[d - 1].high)) {
            border = d;
            if (d - shift == 1)
                npu_ask_for_split(&p->in, 1);
            borders++;
        }
    }
    if (borders && borders <= MOST_BORDERS)
        npu_ask_for_split(&p->in, (double)(border - shift));
    *y = npu_bounded(all.low, all.high);
    return first <= last;
}

static npu_element read_constant(npu_prover *p, npu_edge *tensor, const place *at)
{
    facts *own = facts_of(p, tensor);
    int64_t count = npu_edge_count(tensor), flat = 0;
    if (!own->values)
        own->values = npu_edge_reals(tensor, "a constant");
    for (int d = 0; d < tensor->shape.rank && flat >= 0; d++) {
        double index = at->at[d].low;
        bool is_known =
            index == at->at[d].high && index >= 0 && index < (double)tensor->shape.dims[d];
        flat = is_known ? flat * tensor->shape.dims[d] + (int64_t)index : -1;
    }
    struct extremes all = {INFINITY, -INFINITY};
    for (int64_t i = npu_max(flat, 0); i < (flat < 0 ? count : flat + 1); i++)
        widen(&all, own->values[i]);
    return npu_bounded(all.low, all.high);
}

static bool has_steady_operands(npu_prover *p, const npu_node *node)
{
    bool has = !npu_node_is(node, "Size");
    for (size_t i = 0; has && i < node->inputs.count; i++)
        has = !npu_reads_elements(node, i) || npu_is_steady(p, node->inputs.items[i]);
    return has;
}

static npu_element opaque(npu_prover *p, npu_edge *tensor, const place *at)
{
    int64_t count = npu_edge_count(tensor);
    for (int d = 0; d < tensor->shape.rank; d++)
        p->in.question->differs_by_query |=
            !at->at[d].is_linear || at->at[d].factors[NPU_AT_QUERY] != 0;
    npu_element y;
    if (tensor->is_fixed && tensor->elements && count > 1 && read_table(p, tensor, at, &y))
        return y;
    bool is_at_hand = tensor->is_fixed && tensor->elements && count <= NPU_FEW_ELEMENTS;
    bool is_cheap = tensor->is_constant && count <= LONGEST_LIST &&
                    (tensor->is_fixed || !p->in.most || has_steady_operands(p, tensor->producer));
    return is_at_hand || is_cheap ? read_constant(p, tensor, at) : npu_anything(tensor->type);
}

/* Whether it has one element for each key of a sample, and this is the scores' own. */
static bool is_by_key(npu_prover *p, const npu_edge *tensor, const place *at)
{
    const npu_shape *own = &tensor->shape;
    const int64_t *scores = p->in.question->scores.dims;
    if (!own->rank || own->rank > 4 || own->dims[own->rank - 1] != scores[NPU_AT_KEY] ||
        !npu_is_same(at->at[own->rank - 1], npu_linear(&p->in, 0, NPU_AT_KEY, 1)))
        return false;
    return npu_edge_count(tensor) == scores[NPU_AT_KEY] ||
           (npu_shape_equal(own, &NPU_DIMS(scores[NPU_AT_SAMPLE], 1, 1, scores[NPU_AT_KEY])) &&
            npu_is_same(at->at[0], npu_linear(&p->in, 0, NPU_AT_SAMPLE, 1)));
}

static npu_element element_at(npu_prover *p, npu_edge *tensor, const place *at)
{
    npu_question *question = p->in.question;
    if (p->growth && tensor == p->growth->ones)
        return npu_exactly(1);
    if (p->growth && tensor == p->growth->length)
        return npu_linear(&p->in, (double)p->in.most, NPU_AT_GROWTH, 1);
    if (tensor == question->supposed && is_by_key(p, tensor, at))
        return npu_exactly(question->supposition);
    if (p->depth == DEEPEST || p->steps == MOST_STEPS || !npu_edge_count(tensor)) {
        question->differs_by_query = true;
        return npu_anything(tensor->type);
    }
    facts *own = facts_of(p, tensor);
    if (!own->has_rule)
        own->rule = rule_for(tensor->producer);
    own->has_rule = true;
    p->depth++;
    p->steps++;
    npu_element y = own->rule ? own->rule(p, tensor->producer, at) : opaque(p, tensor, at);
    p->depth--;
    if (tensor->type == NPU_BOOL && y.low != y.high && is_by_key(p, tensor, at))
        question->padding = tensor;
    return y;
}

npu_prover *npu_prover_new(npu_scope *scope, const npu_growth *growth)
{
    npu_prover *p = NPU_NEW(scope, npu_prover, 1);
    *p = (npu_prover){scope, growth, .in = {.most = growth ? growth->most : 0}};
    return p;
}

npu_element npu_prove_at_scores(npu_prover *p, npu_edge *tensor, npu_question *question)
{
    p->in.question = question;
    p->steps = 0;
    place at;
    for (int v = 0; v < NPU_AT_GROWTH; v++)
        at.at[v] = npu_linear(&p->in, 0, (npu_coordinate)v, 1);
    return broadcast_from(p, tensor, &at, NPU_AT_GROWTH);
}

/* Either a tensor's element or a Slice's start. It may interrupt another question. */
static npu_element ask_without_scores(npu_prover *p, npu_edge *tensor, int64_t index, bool is_start)
{
    npu_question *outer = p->in.question, own = {.scores = NPU_DIMS(1, 1, 1, 1)};
    int steps = p->steps;
    p->in.question = &own;
    p->steps = 0;
    npu_element y =
        is_start ? slice_start(p, tensor->producer, (int)index) : item_of(p, tensor, index);
    p->in.question = outer;
    p->steps = steps;
    return y;
}

npu_element npu_prove(npu_prover *p, npu_edge *tensor, int64_t index)
{
    return ask_without_scores(p, tensor, index, false);
}

npu_element npu_prove_slice_start(npu_prover *p, const npu_node *slice, int axis)
{
    return ask_without_scores(p, slice->outputs.items[0], axis, true);
}

static bool is_steady_list(npu_prover *p, npu_edge *list)
{
    for (int64_t i = 0; i < npu_edge_count(list); i++) {
        npu_element x = npu_prove(p, list, i);
        if (x.low != x.high)
            return false;
    }
    return true;
}

bool npu_is_steady(npu_prover *p, npu_edge *tensor)
{
    if (tensor->is_fixed || !tensor->is_constant || !p->in.most || !tensor->producer)
        return tensor->is_constant;
    facts *own = facts_of(p, tensor);
    if (own->knows_steadiness || p->depth == DEEPEST)
        return own->is_steady;
    bool is = true;
    for (int d = 0; d < tensor->shape.rank; d++)
        is &= !npu_axis_growth(p, tensor, d);
    bool is_list = tensor->shape.rank <= 1 && npu_edge_count(tensor) <= LONGEST_LIST;
    p->depth++;
    is = is &&
         ((is_list && is_steady_list(p, tensor)) ||
          (!npu_node_is(tensor->producer, "Shape") && has_steady_operands(p, tensor->producer)));
    p->depth--;
    own->knows_steadiness = true;
    return own->is_steady = is;
}
