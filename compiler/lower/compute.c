#include "compiler/lower/compute.h"

#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/pair_real.h"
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
