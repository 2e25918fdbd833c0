#include "compiler/sizes/numbers.h"

#include <inttypes.h>

#include "compiler/sizes/ranges.h"

enum { MAX_NUMBERS = 64, MAX_DEPTH = 200 };

static const npu_size *numbers_of(const npu_sizing *s, npu_edge *edge, int depth);

/* Up to there the type holds every whole number. */
static int64_t largest_whole(npu_dtype type)
{
    if (!npu_dtype_is_float(type))
        return npu_dtype_max(type);
    return npu_dtype_bytes(type) > 2 ? 1 << 24 : 1 << 8;
}

static bool holds(npu_dtype type, npu_size number)
{
    int64_t least = npu_dtype_is_float(type) ? -largest_whole(type) : npu_dtype_min(type);
    return number->least >= least && number->most <= largest_whole(type);
}

static void of_constant(const npu_sizing *s, npu_edge *edge, npu_size *numbers)
{
    bool is_float = npu_dtype_is_float(edge->type);
    const double *reals = npu_edge_reals(edge, "a size");
    const int64_t *ints = is_float ? NULL : npu_edge_ints(edge, "a size");
    for (int64_t i = 0; i < npu_edge_count(edge); i++)
        if (ints || (reals[i] == trunc(reals[i]) && fabs(reals[i]) <= 1 << 24))
            numbers[i] = KNOWN(ints ? ints[i] : (int64_t)reals[i]);
}

/* Runs the node on labels in place of its data, to see where each element goes. */
static void of_moved(const npu_sizing *s, const npu_edge *edge, npu_size *numbers, int depth)
{
    const npu_node *node = edge->producer;
    NPU_VEC(npu_size) labelled = {0};
    npu_edges inputs = {0};
    for (size_t i = 0; i < node->inputs.count; i++) {
        npu_edge *input = node->inputs.items[i];
        bool is_data = !i || npu_node_is(node, "Concat");
        const npu_size *own = is_data ? numbers_of(s, input, depth) : NULL;
        if (is_data ? !own : input && !input->is_constant)
            return;
        int64_t labels[MAX_NUMBERS];
        for (int64_t e = 0; is_data && e < npu_edge_count(input); e++) {
            labels[e] = (int64_t)labelled.count;
            NPU_PUSH(s->scope, &labelled, own[e]);
        }
        NPU_PUSH(s->scope, &inputs,
                 is_data ? npu_sizing_constant(s, NPU_I64, input->shape, labels) : input);
    }
    size_t output = 0;
    while (node->outputs.items[output] != edge)
        output++;
    const int64_t *labels =
        npu_edge_ints(npu_sizing_clone(s, node, inputs)->outputs.items[output], "a size");
    for (int64_t e = 0; labelled.count && e < npu_edge_count(edge); e++)
        numbers[e] = labelled.items[labels[e]];
}

static npu_size is_less(const npu_sizing *s, npu_size a, npu_size b)
{
    if (npu_dimension_never_exceeds(b, a))
        return KNOWN(0);
    return a->most < INT64_MAX && npu_dimension_never_exceeds(npu_dimension_offset(a, 1), b)
               ? KNOWN(1)
               : NULL;
}

static npu_size is_equal(const npu_sizing *s, npu_size a, npu_size b)
{
    if (a == b)
        return KNOWN(1);
    return is_less(s, a, b) == KNOWN(1) || is_less(s, b, a) == KNOWN(1) ? KNOWN(0) : NULL;
}

/* NULL where no expression gives it. */
static npu_size combine(const npu_sizing *s, const npu_node *node, const npu_size *x)
{
    bool is_whole = !npu_dtype_is_float(node->inputs.items[0]->type);
    if (npu_node_is(node, "Where"))
        return npu_dimension_is_number(x[0]) ? x[x[0]->number ? 1 : 2] : NULL;
    if (npu_node_is(node, "Neg"))
        return MINUS(KNOWN(0), x[0]);
    if (node->inputs.count != 2)
        return NULL;
    if (npu_node_is(node, "Add Sub"))
        return npu_node_is(node, "Add") ? PLUS(x[0], x[1]) : MINUS(x[0], x[1]);
    if (npu_node_is(node, "Min Max"))
        return npu_node_is(node, "Min") ? LESSER(x[0], x[1]) : GREATER(x[0], x[1]);
    if (npu_node_is(node, "Less Greater"))
        return npu_node_is(node, "Less") ? is_less(s, x[0], x[1]) : is_less(s, x[1], x[0]);
    if (npu_node_is(node, "Mul Equal"))
        return npu_node_is(node, "Mul") ? TIMES(x[0], x[1]) : is_equal(s, x[0], x[1]);
    return is_whole && x[1]->least > 0 ? npu_dimension_quotient(x[0], x[1]) : NULL;
}

static void of_elementwise(const npu_sizing *s, const npu_edge *edge, npu_size *numbers, int depth)
{
    const npu_node *node = edge->producer;
    const npu_size *operands[3];
    int64_t steps[3], count = npu_edge_count(edge);
    if (node->inputs.count > NPU_COUNT(operands))
        return;
    for (size_t i = 0; i < node->inputs.count; i++) {
        operands[i] = numbers_of(s, node->inputs.items[i], depth);
        steps[i] = npu_edge_count(node->inputs.items[i]) == count;
        if (!operands[i] || (!steps[i] && npu_edge_count(node->inputs.items[i]) != 1))
            return;
    }
    for (int64_t e = 0; e < count; e++) {
        npu_size x[3] = {KNOWN(0), KNOWN(0), KNOWN(0)};
        for (size_t i = 0; i < node->inputs.count; i++)
            x[i] = operands[i][e * steps[i]];
        npu_size y = combine(s, node, x);
        /* A model whose int32 sizes wrap has no meaning. */
        bool may_wrap = edge->type == NPU_I32 && npu_node_is(node, "Add Sub");
        numbers[e] = y && (may_wrap || holds(edge->type, y)) ? y : NULL;
    }
}

static void of_result(const npu_sizing *s, const npu_edge *edge, npu_size *numbers, int depth)
{
    const npu_node *node = edge->producer;
    int64_t count = npu_edge_count(edge);
    if (npu_node_is(node, "Gather Slice Concat Split Transpose Expand Tile")) {
        of_moved(s, edge, numbers, depth);
    } else if (npu_node_is(node, "Add Sub Mul Div Neg Min Max Less Greater Equal Where")) {
        of_elementwise(s, edge, numbers, depth);
    } else if (npu_node_is(node, "Identity Reshape Flatten Squeeze Unsqueeze Cast")) {
        npu_edge *x = node->inputs.items[0];
        const npu_size *same = npu_edge_count(x) == count ? numbers_of(s, x, depth) : NULL;
        for (int64_t e = 0; same && e < count; e++)
            numbers[e] = x->type == edge->type || holds(edge->type, same[e]) ? same[e] : NULL;
    } else if (npu_node_is(node, "ReduceProd") && count == 1 && edge->type == NPU_I64) {
        const npu_size *factors = numbers_of(s, node->inputs.items[0], depth);
        numbers[0] = factors ? KNOWN(1) : NULL;
        for (int64_t e = 0; factors && e < npu_edge_count(node->inputs.items[0]); e++)
            numbers[0] = TIMES(numbers[0], factors[e]);
    }
}

/* The range rests on floats, so the device checks it. */
static npu_size read_element(const npu_sizing *s, npu_edge *edge, int64_t place, npu_bounds range)
{
    return npu_dimension_checked(s->node, npu_dimension_element(edge, place),
                                 range.least > -0x1p52 ? (int64_t)range.least : INT64_MIN,
                                 range.most < 0x1p52 ? (int64_t)range.most : INT64_MAX,
                                 "a number that it reads");
}

static const npu_size *numbers_of(const npu_sizing *s, npu_edge *edge, int depth)
{
    int64_t count = npu_edge_count(edge);
    if (edge->numbers || count > MAX_NUMBERS || npu_edge_is_counted(edge) || edge->type == NPU_U64)
        return edge->numbers;
    npu_size *numbers = NPU_NEW(s->scope, npu_size, (size_t)count + 1);
    const npu_node *node = edge->producer;
    bool is_float = npu_dtype_is_float(edge->type);
    if (edge->is_constant)
        of_constant(s, edge, numbers);
    else if (node && node->is_inferred && !node->custom && depth < MAX_DEPTH)
        of_result(s, edge, numbers, depth + 1);
    for (int64_t e = 0; e < count; e++) {
        if (!numbers[e] && is_float)
            return NULL;
        if (!numbers[e])
            numbers[e] = read_element(s, edge, e, npu_edge_range(edge));
    }
    return edge->numbers = numbers;
}

const npu_size *npu_numbers_of(const npu_sizing *s, npu_edge *edge)
{
    return numbers_of(s, edge, 0);
}

npu_size_list npu_node_numbers(const npu_sizing *s, const char *attribute, size_t input)
{
    npu_edge *list = npu_node_optional(s->node, input);
    npu_need_known_axes(s, input, ~0U);
    if (list && !npu_dtype_is_float(list->type) && npu_numbers_of(s, list))
        return (npu_size_list){list->numbers, npu_edge_count(list)};
    npu_ints known = npu_node_need_ints(s->node, attribute, input);
    npu_size *numbers = NPU_NEW(s->scope, npu_size, (size_t)known.count + 1);
    for (int64_t i = 0; i < known.count; i++)
        numbers[i] = KNOWN(known.items[i]);
    return (npu_size_list){numbers, known.count};
}
