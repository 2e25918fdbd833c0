/* Exponentials, logarithms, and the hyperbolic functions. */
#include "base/elements.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

#define LN_2 0.69314718055994530942

/* (e^|x| + sign e^-|x|) / 2, from the half argument so that it overflows only if the result does.
 */
static npu_term *hyperbolic(npu_lowering *l, npu_term *x, double sign)
{
    npu_term *root = OP1(FEXP, FMUL(FABS(x), REAL(0.5)));
    npu_term *half = FMUL(FMUL(root, REAL(0.5)), root);
    return FADD(half, FDIV(REAL(sign / 4), half));
}

static npu_term *hyperbolic_cosine(npu_lowering *l, npu_term *x)
{
    return hyperbolic(l, x, 1);
}

static npu_term *hyperbolic_sine(npu_lowering *l, npu_term *x)
{
    npu_term *series = POLYNOMIAL(FMUL(x, x), 1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880);
    return CHOOSE(FLT(FABS(x), REAL(1)), FMUL(series, x), OP2(FCOPYSIGN, hyperbolic(l, x, -1), x));
}

/* log(1 + excess), or log(2 x) where x is so large that its square may overflow. */
static npu_term *area(npu_lowering *l, npu_term *x, npu_term *excess)
{
    return CHOOSE(FLT(REAL(0x1p13), x), FADD(OP1(FLOG, x), REAL(LN_2)), npu_term_log1p(l, excess));
}

static npu_term *area_sine(npu_lowering *l, npu_term *x)
{
    npu_term *root = OP1(FSQRT, FMA(x, x, REAL(1)));
    npu_term *excess = FADD(FABS(x), FDIV(FMUL(x, x), FADD(root, REAL(1))));
    return OP2(FCOPYSIGN, area(l, FABS(x), excess), x);
}

static npu_term *area_cosine(npu_lowering *l, npu_term *x)
{
    npu_term *above = FSUB(x, REAL(1));
    npu_term *root = FMUL(OP1(FSQRT, above), OP1(FSQRT, FADD(x, REAL(1))));
    return area(l, x, FADD(above, root));
}

static npu_term *area_tangent(npu_lowering *l, npu_term *x)
{
    npu_term *excess = FDIV(FMUL(FABS(x), REAL(2)), FSUB(REAL(1), FABS(x)));
    return OP2(FCOPYSIGN, FMUL(npu_term_log1p(l, excess), REAL(0.5)), x);
}

/* As in a GELU that is spelled out. */
static bool is_added_to_one(npu_lowering *l, const npu_edge *y)
{
    if (y->is_output || y->consumers.count != 1 || !npu_node_is(y->consumers.items[0], "Add"))
        return false;
    npu_edge *const *terms = y->consumers.items[0]->inputs.items, *other = terms[terms[0] == y];
    return other->elements && npu_edge_count(other) == 1 &&
           npu_element_value(npu_ir_constant_bytes(l->scope, other->elements), other->type, 0) == 1;
}

static npu_term *error_function(npu_lowering *l, npu_term *x)
{
    return (is_added_to_one(l, npu_result(l)) ? npu_term_coarse_erf : npu_term_erf)(l, x);
}

// clang-format off
const npu_operator npu_transcendental_operators[] = {
    {FLOAT_FUNCTION("Exp", npu_term_exp)},
    {FLOAT_FUNCTION("Expm1", npu_term_expm1)},
    {FLOAT_FUNCTION("Log", npu_term_log)},
    {FLOAT_FUNCTION("Log1p", npu_term_log1p)},
    {FLOAT_FUNCTION("Erf", error_function), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("Sinh", hyperbolic_sine)},
    {FLOAT_FUNCTION("Cosh", hyperbolic_cosine)},
    {FLOAT_FUNCTION("Tanh", npu_term_tanh), .traits = NPU_CHAINS},
    {FLOAT_FUNCTION("Asinh", area_sine)},
    {FLOAT_FUNCTION("Acosh", area_cosine)},
    {FLOAT_FUNCTION("Atanh", area_tangent)},
    {0},
};
// clang-format on
