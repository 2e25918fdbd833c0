#include "compiler/ops/kit/formula.h"

#include "compiler/lower/pair_real.h"

npu_term *npu_term_choose(npu_lowering *l, npu_term *condition, npu_term *a, npu_term *b)
{
    if (condition->kind == NPU_IR_CONST)
        return condition->bits ? a : b;
    return npu_term3(l, npu_term_is_float(a) ? NPU_IR_FSELECT : NPU_IR_SELECT, a, b, condition);
}

npu_term *npu_term_equal(npu_lowering *l, npu_term *a, npu_term *b)
{
    return npu_term_is_float(a) ? OP2(FEQ, a, b) : OP2(EQ, a, b);
}

npu_term *npu_term_less(npu_lowering *l, npu_term *a, npu_term *b, npu_dtype type)
{
    if (npu_dtype_is_float(type))
        return FLT(a, b);
    return npu_ops_is_unsigned(type) ? OP2(LTU, a, b) : OP2(LT, a, b);
}

npu_term *npu_term_polynomial(npu_lowering *l, npu_term *x, const double *coefficients,
                              size_t count)
{
    npu_term *sum = REAL(coefficients[count - 1]);
    for (size_t i = count - 1; i-- > 0;)
        sum = FMA(sum, x, REAL(coefficients[i]));
    return sum;
}

npu_term *npu_term_like(npu_lowering *l, const npu_term *like, int32_t number)
{
    if (npu_is_pair(like))
        return npu_pair_number(l, number);
    return npu_term_is_float(like) ? REAL(number) : WHOLE(number);
}

npu_term *npu_term_add_real(npu_lowering *l, npu_term *pair, npu_term *real, npu_dtype type)
{
    npu_term *below = OP1(FFLOOR, real);
    npu_term *sum = OP2(ADD, pair, npu_pair_from_float(l, below, true));
    return OP2(ADD, sum, OP2(AND, npu_term_less(l, sum, WHOLE(0), type), FLT(below, real)));
}

npu_value *npu_ops_apply(npu_lowering *l, npu_dtype type, npu_formula_fn *formula, npu_value *a,
                         npu_value *b, npu_value *c)
{
    npu_value *values[] = {a, b, c};
    npu_term *x[NPU_COUNT(values)] = {0};
    npu_shape shape = {0};
    for (size_t i = 0; i < NPU_COUNT(values); i++)
        if (values[i])
            shape = npu_shape_common(l->scope, &shape, &values[i]->shape);
    for (size_t i = 0; i < NPU_COUNT(values); i++)
        if (values[i])
            x[i] = npu_value_term(l, values[i], &shape);
    return npu_value_of(l, type, &shape, formula(l, x));
}

npu_value *npu_ops_map(npu_lowering *l, npu_function_fn *function, npu_value *x)
{
    return npu_value_of(l, x->type, &x->shape, function(l, npu_value_term(l, x, &x->shape)));
}

npu_value *npu_lower_function(npu_lowering *l)
{
    return npu_ops_map(l, l->node->row->with.function, l->inputs[0]);
}

npu_value *npu_ops_where(npu_lowering *l, npu_value *condition, npu_value *a, npu_value *b)
{
    npu_shape shape = npu_shape_common(l->scope, &a->shape, &b->shape);
    shape = npu_shape_common(l->scope, &condition->shape, &shape);
    npu_term *holds = npu_value_term(l, condition, &shape), *first = npu_value_term(l, a, &shape);
    return npu_value_of(l, a->type, &shape, CHOOSE(holds, first, npu_value_term(l, b, &shape)));
}

npu_value *npu_ops_compare(npu_lowering *l, int kind, npu_value *a, npu_value *b)
{
    return npu_ops_retype(l, npu_value_binary(l, kind, a, b), NPU_BOOL);
}

npu_value *npu_lower_formula(npu_lowering *l)
{
    return npu_ops_apply(l, npu_result(l)->type, l->node->row->with.formula, l->inputs[0],
                         l->inputs[1], l->inputs[2]);
}

npu_value *npu_lower_binary(npu_lowering *l)
{
    return npu_ops_apply(l, npu_result(l)->type, l->node->row->with.formula, l->inputs[0],
                         npu_second_operand(l), NULL);
}

npu_value *npu_lower_arithmetic(npu_lowering *l)
{
    npu_value *result = l->inputs[0];
    npu_dtype type = result->type;
    int count = l->node->row->inputs.most == NPU_MANY ? l->input_count : 2;
    for (int i = 1; i < count; i++) {
        npu_value *next = i == 1 ? npu_second_operand(l) : l->inputs[i];
        result = npu_value_binary(l, npu_operator_kind(l, type), result, next);
    }
    return npu_value_of(l, npu_result(l)->type, &result->shape,
                        npu_term_wrap(l, result->term, npu_result(l)->type));
}
