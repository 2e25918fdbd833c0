#include "compiler/lower/counted.h"

#include "compiler/graph/dimension.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/node.h"
#include "compiler/lower/view.h"
#include "compiler/lower/words.h"

typedef struct {
    const npu_dimension *dimension;
    npu_term *pair;
} known_term;

typedef NPU_VEC(known_term) known_terms;

static const npu_shape SCALAR = {0};

static npu_term *pair_of(npu_lowering *l, known_terms *known, const npu_dimension *d);

static npu_term *element(npu_lowering *l, npu_value *x, int64_t place)
{
    npu_walk walk = {0};
    for (int d = x->shape.rank - 1; d >= 0; place /= x->shape.dims[d--])
        walk.origin[d] = place % x->shape.dims[d];
    npu_value *one = npu_value_walk(l, npu_value_share(l, x), &SCALAR, &walk);
    return npu_pair_extend(l, one->term, x->type);
}

static npu_term *sum(npu_lowering *l, known_terms *known, const npu_dimension *d)
{
    npu_term *total = npu_pair_number(l, d->number);
    for (size_t i = 0; i < d->summands.count; i++) {
        npu_summand s = d->summands.items[i];
        total =
            WIDE2(ADD, total, WIDE2(MUL, pair_of(l, known, s.of), npu_pair_number(l, s.factor)));
    }
    return total;
}

/* `value`, whose low word stops the run at the dimension's own node if `fails` is 1. */
static npu_term *unless(npu_lowering *l, const npu_dimension *d, npu_term *value, npu_term *fails)
{
    npu_node *current = l->node;
    npu_term *shown =
        WIDE2(MAX, WIDE2(MIN, value, npu_pair_number(l, INT32_MAX)), npu_pair_number(l, INT32_MIN));
    l->node = d->node;
    npu_term *word = npu_term_trap(l, npu_pair_low(shown), fails, WORD(1), d->trap);
    l->node = current;
    if (npu_bounds_are_short((npu_bounds){(double)d->least, (double)d->most}))
        return npu_pair_extend(l, word, NPU_I32);
    return WIDE2(ADD, value, WIDE2(SUB, npu_pair_extend(l, word, NPU_I32), shown));
}

static npu_term *differs(npu_lowering *l, npu_term *a, npu_term *b)
{
    return WIDE2(XOR, WIDE2(EQ, a, b), WORD(1));
}

static npu_term *compute(npu_lowering *l, known_terms *known, const npu_dimension *d)
{
    if (d->kind == NPU_DIMENSION_SUM)
        return sum(l, known, d);
    if (d->kind == NPU_DIMENSION_ELEMENT)
        return element(l, npu_lower_edge(l, d->edge), d->number);
    if (d->kind == NPU_DIMENSION_COUNT)
        return element(l, npu_lowered_of(l, d->edge)->count, 0);
    npu_term *a = pair_of(l, known, d->a), *one = npu_pair_number(l, 1);
    if (d->kind == NPU_DIMENSION_CHECKED)
        return unless(l, d, a,
                      WIDE2(OR, WIDE2(LT, a, npu_pair_number(l, d->least)),
                            WIDE2(LT, npu_pair_number(l, d->most), a)));
    npu_term *b = pair_of(l, known, d->b);
    switch (d->kind) {
    case NPU_DIMENSION_PRODUCT: return WIDE2(MUL, a, b);
    case NPU_DIMENSION_QUOTIENT: return WIDE2(DIV, a, b);
    case NPU_DIMENSION_MIN: return WIDE2(MIN, a, b);
    case NPU_DIMENSION_MAX: return WIDE2(MAX, a, b);
    case NPU_DIMENSION_PROVIDED: return unless(l, d, a, differs(l, b, npu_pair_number(l, 0)));
    default:
        return unless(
            l, d, WIDE_IF(differs(l, a, one), a, b),
            WIDE2(AND, differs(l, a, b), WIDE2(AND, differs(l, a, one), differs(l, b, one))));
    }
}

static npu_term *pair_of(npu_lowering *l, known_terms *known, const npu_dimension *d)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].dimension == d)
            return known->items[i].pair;
    npu_term *pair = compute(l, known, d);
    npu_bounds range = {(double)d->least, (double)d->most};
    /* The range of a number would fold what is compared with it, and with that its check. */
    if (!npu_dimension_is_number(d) && npu_bounds_are_short(range))
        pair = npu_pair_of(l, npu_pair_low(pair), NULL, range);
    pair = npu_value_of(l, NPU_I64, &SCALAR, pair)->term;
    NPU_PUSH(l->scope, known, (known_term){d, pair});
    return pair;
}

npu_value *npu_lower_dimension(npu_lowering *l, const npu_dimension *dimension)
{
    return npu_value_of(l, NPU_I64, &SCALAR, pair_of(l, &(known_terms){0}, dimension));
}

npu_value *npu_lower_port_count(npu_lowering *l, npu_ir_port *port, const npu_edge *edge)
{
    for (int d = 0; d < edge->shape.rank; d++) {
        if (!edge->counted[d])
            continue;
        if (port->is_counted)
            NPU_UNSUPPORTED(l,
                            "%s node '%s': the sizes of axes %d and %d of '%s' depend on data, and "
                            "an output of the graph may have one such axis; flatten it",
                            npu_node_origin(l->node)->type, l->node->label, port->counted_axis, d,
                            edge->name);
        port->is_counted = true;
        port->counted_axis = d;
    }
    return port->is_counted
               ? npu_words_low(l, npu_lower_dimension(l, edge->counted[port->counted_axis]))
               : NULL;
}
