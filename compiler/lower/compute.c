#include "compiler/lower/compute.h"

#include "compiler/graph/node.h"
#include "compiler/lower/fit.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/pair_real.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/view.h"

/* Of a value that is cheap. */
static bool is_one_element(const npu_value *value, const npu_term *term)
{
    if (npu_is_pair(term))
        return is_one_element(value, term->operands[0]) &&
               (!term->operands[1] || is_one_element(value, term->operands[1]));
    bool moves = !term->view && npu_value_count(value) != 1;
    for (int d = 0; term->view && d < value->shape.rank; d++)
        moves |= value->shape.dims[d] != 1 && term->view->strides[d] != 0;
    return !moves && npu_value_count(value) > 0;
}

static npu_term *immediate(npu_lowering *l, const npu_value *value)
{
    npu_value *first = npu_value_walk(l, value, &(npu_shape){0}, &(npu_walk){0});
    if (npu_dtype_is_float(value->type))
        return npu_term_float(l, *npu_value_reals(l, first, "a constant"));
    int64_t number = *npu_value_ints(l, first, "a constant");
    return npu_is_pair(value->term) ? npu_pair_number(l, number) : npu_term_int(l, (int32_t)number);
}

npu_term *npu_value_term(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    bool is_literal = npu_term_is_leaf(value->term) && !value->term->view;
    bool is_constant = npu_value_is_constant(l, value);
    if (!npu_term_is_cheap(value->term) && is_constant)
        npu_value_materialize(l, value);
    npu_value *broadcast = npu_value_broadcast(l, value, shape);
    return is_constant && !is_literal && is_one_element(value, value->term) ? immediate(l, value)
                                                                            : broadcast->term;
}

/* Whether each element lies before the count, or NULL if the shape has no counted axis. A node's
 * traps are on its inputs, broadcast; those of a Gather only on its indices. */
static npu_term *is_in_use(npu_lowering *l, const npu_shape *shape)
{
    for (int i = npu_node_is(l->node, "Gather"); i < l->input_count; i++) {
        const npu_edge *input = l->node->inputs.items[i];
        if (!input || !input->counted.dimension)
            continue;
        int axis = input->counted.axis + shape->rank - input->shape.rank;
        if (axis < 0 || shape->dims[axis] != input->counted.dimension->bound)
            continue;
        npu_value *places = npu_value_positions(l, shape->dims[axis], axis, shape->rank);
        npu_value *count = npu_value_reshape(l, l->count, &(npu_shape){0});
        npu_term *place = npu_value_term(l, places, shape);
        return npu_term2(l, NPU_IR_LT, place, npu_value_term(l, count, shape));
    }
    return NULL;
}

static npu_term *find_trap_in_tail(npu_lowering *l, npu_term *root)
{
    npu_term_list terms = npu_term_flatten(l, root);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->traps_in_tail)
            return terms.items[i];
    return NULL;
}

static npu_term *in_use_or(npu_lowering *l, npu_term *used, npu_term *x, int32_t otherwise)
{
    return npu_term3(l, NPU_IR_SELECT, x, npu_term_int(l, otherwise), used);
}

/* Keeps the term's new traps from firing past the count, where the elements mean nothing. */
static void spare_tail(npu_lowering *l, npu_term *term, const npu_shape *shape)
{
    npu_term *trap = find_trap_in_tail(l, term);
    npu_term *used = trap ? is_in_use(l, shape) : NULL;
    for (; trap; trap = find_trap_in_tail(l, term)) {
        trap->traps_in_tail = false;
        /* A test of 0 passes, as does a divisor of 1. */
        if (used)
            trap->operands[1] = in_use_or(l, used, trap->operands[1], trap->kind != NPU_IR_TRAP);
        if (used && trap->kind == NPU_IR_TRAP && trap->operands[2]->kind != NPU_IR_CONST)
            trap->operands[2] = in_use_or(l, used, trap->operands[2], 1);
    }
}

npu_value *npu_value_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term)
{
    npu_check_shape(l->scope, shape);
    if (l->count)
        spare_tail(l, term, shape);
    return npu_value_fit(l, type, shape, term);
}

npu_value *npu_value_binary(npu_lowering *l, int kind, npu_value *a, npu_value *b)
{
    npu_shape shape = npu_shape_common(l->scope, &a->shape, &b->shape);
    npu_term *left = npu_value_term(l, a, &shape);
    npu_term *right = npu_value_term(l, b, &shape);
    return npu_value_of(l, a->type, &shape, npu_term2(l, kind, left, right));
}

npu_value *npu_words_widen(npu_lowering *l, npu_value *x)
{
    if (npu_is_pair(x->term))
        return x;
    return npu_value_of(l, x->type, &x->shape,
                        x->type == NPU_F64 ? npu_double_from_float(l, x->term)
                                           : npu_pair_extend(l, x->term, x->type));
}

npu_value *npu_words_narrow(npu_lowering *l, npu_value *x)
{
    if (!npu_is_pair(x->term))
        return x;
    npu_value *narrow = npu_value_of(l, x->type, &x->shape,
                                     x->type == NPU_F64 ? npu_double_to_float(l, x->term)
                                                        : npu_pair_narrow(l, x->term, x->type));
    narrow->exact = x;
    return narrow;
}
