#include "compiler/lower/float64.h"

#include <math.h>

#include "compiler/graph/limits.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/operator.h"
#include "compiler/lower/reshape.h"

typedef struct float64_form float64_form;

struct float64_form {
    const char *operators;
    npu_value *(*fold)(npu_lowering *l, const float64_form *form);
    double (*of_two)(double, double);
    double (*of_one)(double);
};

// clang-format off
#define OF_ONE(name, result) static double name(double x) { return result; }
#define OF_TWO(name, result) static double name(double x, double y) { return result; }

OF_ONE(negative, -x)
OF_ONE(reciprocal, 1 / x)
OF_ONE(sign, x > 0 ? 1 : x < 0 ? -1 : fabs(x))
OF_ONE(relu, x < 0 ? 0 : x)
OF_ONE(sigmoid, 1 / (1 + exp(-x)))
OF_TWO(add, x + y)
OF_TWO(subtract, x - y)
OF_TWO(multiply, x * y)
OF_TWO(divide, x / y)
OF_TWO(least, x < y || isnan(x) ? x : y)
OF_TWO(greatest, x > y || isnan(x) ? x : y)
OF_TWO(equal, x == y)
OF_TWO(less, x < y)
OF_TWO(greater, x > y)
OF_TWO(at_most, x <= y)
OF_TWO(at_least, x >= y)
// clang-format on

static double *elements_of(npu_lowering *l, npu_value *x, const npu_shape *shape)
{
    const double *numbers =
        npu_value_reals(l, npu_value_broadcast(l, x, shape), "a float64 operand");
    return (double *)numbers; /* a fresh copy */
}

static npu_value *value_of(npu_lowering *l, const npu_shape *shape, const double *numbers)
{
    return npu_value_reshape(l, npu_value_list(l, NPU_F64, npu_shape_count(shape), numbers), shape);
}

npu_value *npu_float64_of(npu_lowering *l, npu_value *x)
{
    return value_of(l, &x->shape, elements_of(l, x, &x->shape));
}

static npu_value *fold_function(npu_lowering *l, const float64_form *form)
{
    npu_value *x = l->inputs[0];
    double *y = elements_of(l, x, &x->shape);
    for (int64_t i = npu_value_count(x); i-- > 0;)
        y[i] = form->of_one(y[i]);
    return value_of(l, &x->shape, y);
}

static npu_value *combined(npu_lowering *l, double (*of_two)(double, double), npu_value *a,
                           npu_value *b)
{
    npu_shape shape = npu_shape_common(l->scope, &a->shape, &b->shape);
    double *y = elements_of(l, a, &shape), *other = elements_of(l, b, &shape);
    for (int64_t i = npu_shape_count(&shape); i-- > 0;)
        y[i] = of_two(y[i], other[i]);
    return value_of(l, &shape, y);
}

static npu_value *divided(npu_lowering *l, npu_value *x, int64_t count)
{
    const double *divisor = npu_copy(l->scope, &(double){(double)count}, 1, sizeof(double));
    return combined(l, divide, x, value_of(l, &(npu_shape){0}, divisor));
}

static npu_value *fold_operands(npu_lowering *l, const float64_form *form)
{
    npu_value *y = l->inputs[0];
    int count = l->node->row->inputs.most == NPU_MANY ? l->input_count : 2;
    for (int i = 1; i < count; i++)
        y = combined(l, form->of_two, y, i == 1 ? npu_second_operand(l) : l->inputs[i]);
    return npu_node_is(l->node, "Mean") ? divided(l, y, count) : y;
}

static npu_value *fold_comparison(npu_lowering *l, const float64_form *form)
{
    npu_value *y = fold_operands(l, form);
    const double *numbers = elements_of(l, y, &y->shape);
    int64_t count = npu_value_count(y);
    uint8_t *holds = NPU_NEW(l->scope, uint8_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        holds[i] = numbers[i] != 0;
    return npu_value_reshape(l, npu_value_list(l, NPU_BOOL, count, holds), &y->shape);
}

static npu_value *fold_mod(npu_lowering *l, const float64_form *form)
{
    return npu_attr_int(l->node, "fmod", 0) ? fold_operands(l, form) : NULL;
}

static npu_value *bounded(npu_lowering *l, npu_value *x, double (*of_two)(double, double),
                          int input, const char *attribute, float none)
{
    npu_value *bound = l->inputs[input];
    return combined(l, of_two, x,
                    bound ? bound
                          : npu_value_scalar(l, NPU_F32, npu_attr_float(l->node, attribute, none)));
}

static npu_value *fold_clip(npu_lowering *l, const float64_form *form)
{
    (void)form;
    npu_value *raised = bounded(l, l->inputs[0], greatest, 1, "min", -INFINITY);
    return bounded(l, raised, least, 2, "max", INFINITY);
}

static double identity_of(const float64_form *form)
{
    return form->of_two == least      ? INFINITY
           : form->of_two == greatest ? -INFINITY
                                      : form->of_two == multiply;
}

/* Combines along an axis. If `totals` is not NULL, it gets each line's result. The elements become
 * the running results. */
static void run_along(const float64_form *form, double *x, double *totals, const npu_shape *shape,
                      int axis, bool exclusive, bool reverse)
{
    int64_t size = shape->dims[axis], inner = npu_shape_product(shape, axis + 1, shape->rank);
    for (int64_t line = npu_shape_product(shape, 0, axis) * inner; line-- > 0;) {
        double total = identity_of(form);
        for (int64_t i = 0; i < size; i++) {
            double *at =
                &x[(line / inner * size + (reverse ? size - 1 - i : i)) * inner + line % inner];
            double before = total;
            total = form->of_two(total, *at);
            *at = exclusive ? before : total;
        }
        if (totals)
            totals[line] = total;
    }
}

static npu_value *fold_running(npu_lowering *l, const float64_form *form)
{
    npu_value *x = l->inputs[0];
    int axis = npu_node_axis(l->node, npu_node_int(l->node, 1, "axis"), x->shape.rank);
    double *y = elements_of(l, x, &x->shape);
    if (npu_value_count(x))
        run_along(form, y, NULL, &x->shape, axis, npu_attr_int(l->node, "exclusive", 0),
                  npu_attr_int(l->node, "reverse", 0));
    return value_of(l, &x->shape, y);
}

static npu_value *fold_reduction(npu_lowering *l, const float64_form *form)
{
    npu_value *x = l->inputs[0];
    npu_shape shape = x->shape;
    unsigned axes = npu_reduced_axes(l->node);
    npu_shape reduced = npu_shape_without(&shape, ~axes);
    if (!npu_value_count(x))
        return NULL;
    double *y = elements_of(l, x, &shape);
    for (int d = 0; d < shape.rank; d++) {
        if (!(axes >> d & 1))
            continue;
        double *totals =
            NPU_NEW(l->scope, double, (size_t)(npu_shape_count(&shape) / shape.dims[d]));
        run_along(form, y, totals, &shape, d, false, false);
        y = totals;
        shape.dims[d] = 1;
    }
    x = value_of(l, &npu_result(l)->shape, y);
    return npu_node_is(l->node, "ReduceMean") ? divided(l, x, npu_shape_count(&reduced)) : x;
}

static npu_value *fold_range(npu_lowering *l, const float64_form *form)
{
    (void)form;
    double start = npu_node_real(l->node, 0, "start"), step = npu_node_real(l->node, 2, "delta");
    npu_shape shape = npu_result(l)->shape;
    if (shape.dims[0] > NPU_MAX_READ_ELEMENTS)
        return NULL;
    double *y = NPU_NEW(l->scope, double, (size_t)shape.dims[0]);
    for (int64_t i = 0; i < shape.dims[0]; i++)
        y[i] = start + (double)i * step;
    return value_of(l, &shape, y);
}

// clang-format off
#define FUNCTION(name, function) {name, fold_function, .of_one = (function)}

static const float64_form FORMS[] = {
    FUNCTION("Neg", negative), FUNCTION("Abs", fabs), FUNCTION("Sign", sign),
    FUNCTION("Reciprocal", reciprocal), FUNCTION("Sqrt", sqrt), FUNCTION("Relu", relu),
    FUNCTION("Floor", floor), FUNCTION("Ceil", ceil), FUNCTION("Round", rint),
    FUNCTION("Exp", exp), FUNCTION("Log", log), FUNCTION("Erf", erf), FUNCTION("Sigmoid", sigmoid),
    FUNCTION("Sin", sin), FUNCTION("Cos", cos), FUNCTION("Tan", tan),
    FUNCTION("Asin", asin), FUNCTION("Acos", acos), FUNCTION("Atan", atan),
    FUNCTION("Sinh", sinh), FUNCTION("Cosh", cosh), FUNCTION("Tanh", tanh),
    FUNCTION("Asinh", asinh), FUNCTION("Acosh", acosh), FUNCTION("Atanh", atanh),
    {"Add Sum Mean", fold_operands, .of_two = add},
    {"Sub", fold_operands, .of_two = subtract},
    {"Mul", fold_operands, .of_two = multiply},
    {"Div", fold_operands, .of_two = divide},
    {"Pow", fold_operands, .of_two = pow},
    {"Min", fold_operands, .of_two = least},
    {"Max", fold_operands, .of_two = greatest},
    {"Mod", fold_mod, .of_two = fmod},
    {"Equal", fold_comparison, .of_two = equal},
    {"Less", fold_comparison, .of_two = less},
    {"Greater", fold_comparison, .of_two = greater},
    {"LessOrEqual", fold_comparison, .of_two = at_most},
    {"GreaterOrEqual", fold_comparison, .of_two = at_least},
    {"ReduceSum ReduceMean", fold_reduction, .of_two = add},
    {"ReduceProd", fold_reduction, .of_two = multiply},
    {"ReduceMin", fold_reduction, .of_two = least},
    {"ReduceMax", fold_reduction, .of_two = greatest},
    {"CumSum", fold_running, .of_two = add},
    {"CumProd", fold_running, .of_two = multiply},
    {"Clip", .fold = fold_clip},
    {"Range", .fold = fold_range},
};
// clang-format on

npu_value *npu_float64_fold(npu_lowering *l)
{
    for (const float64_form *form = FORMS; form < FORMS + NPU_COUNT(FORMS); form++)
        if (npu_node_is(l->node, form->operators))
            return form->fold(l, form);
    return NULL;
}
