/* A notation for element-wise formulas. The macros use the lowering `l` of the function around
 * them. */
#ifndef NPU_COMPILER_OPS_KIT_FORMULA_H
#define NPU_COMPILER_OPS_KIT_FORMULA_H

#include "compiler/lower/compute.h"
#include "compiler/lower/operator.h"

#define REAL(number) npu_term_float(l, number)
#define WHOLE(number) npu_term_int(l, (int32_t)(number))
#define ATTRIBUTE(name, fallback) REAL(npu_attr_float(l->node, name, fallback))

#define OP1(KIND, a) npu_term1(l, NPU_IR_##KIND, a)
#define OP2(KIND, a, b) npu_term2(l, NPU_IR_##KIND, a, b)

#define FADD(a, b) OP2(FADD, a, b)
#define FSUB(a, b) OP2(FSUB, a, b)
#define FMUL(a, b) OP2(FMUL, a, b)
#define FDIV(a, b) OP2(FDIV, a, b)
#define FMA(a, b, c) npu_term3(l, NPU_IR_FMA, a, b, c)
#define FNEG(a) OP1(FNEG, a)
#define FABS(a) OP1(FABS, a)
#define FLT(a, b) OP2(FLT, a, b)

/* Of floats or integers. Both branches are computed. */
#define CHOOSE(condition, a, b) npu_term_choose(l, condition, a, b)
#define EQUAL(a, b) npu_term_equal(l, a, b)
/* Of 0 or 1. */
#define NOT(a) OP2(XOR, a, WHOLE(1))

#define PI 3.14159265358979323846

/* The coefficients go from the constant one upwards. */
#define POLYNOMIAL(x, ...)                                                                         \
    npu_term_polynomial(l, x, (const double[]){__VA_ARGS__},                                       \
                        sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

npu_term *npu_term_choose(npu_lowering *l, npu_term *condition, npu_term *a, npu_term *b);
npu_term *npu_term_equal(npu_lowering *l, npu_term *a, npu_term *b);
npu_term *npu_term_less(npu_lowering *l, npu_term *a, npu_term *b, npu_dtype type);
npu_term *npu_term_polynomial(npu_lowering *l, npu_term *x, const double *coefficients,
                              size_t count);
/* A float, an integer or a pair, whichever `like` is. */
npu_term *npu_term_like(npu_lowering *l, const npu_term *like, int32_t number);
/* The sum of a pair of that type and a float, rounded towards zero as a Cast does. */
npu_term *npu_term_add_real(npu_lowering *l, npu_term *pair, npu_term *real, npu_dtype type);

/* Broadcasts up to three inputs and applies the row's `formula`. */
npu_lower_fn npu_lower_formula;
/* The same for exactly two, which before opset 7 may broadcast from an axis. */
npu_lower_fn npu_lower_binary;
/* Combines any number of inputs, from the left, by the row's `kinds`. */
npu_lower_fn npu_lower_arithmetic;

/* Applies the row's `function` to the one input. */
npu_lower_fn npu_lower_function;

// clang-format off
#define NPU_FUNCTION(name, types, term) name, NULL, npu_lower_function, {1, 1, types, 1}, .with.function = (term)
#define FLOAT_FUNCTION(name, term) NPU_FUNCTION(name, NPU_FLOATS, term)
// clang-format on

/* Broadcasts up to three values, of which any may be NULL, and applies the formula. */
npu_value *npu_ops_apply(npu_lowering *l, npu_dtype type, npu_formula_fn *formula, npu_value *a,
                         npu_value *b, npu_value *c);
npu_value *npu_ops_map(npu_lowering *l, npu_function_fn *function, npu_value *x);
/* condition ? a : b, with a's type. */
npu_value *npu_ops_where(npu_lowering *l, npu_value *condition, npu_value *a, npu_value *b);
/* npu_value_binary for a comparison, which gives a bool. */
npu_value *npu_ops_compare(npu_lowering *l, int kind, npu_value *a, npu_value *b);

/* The same elements under another type of their class, neither rounded nor wrapped. */
static inline npu_value *npu_ops_retype(npu_lowering *l, npu_value *x, npu_dtype type)
{
    return x->type == type ? x : npu_value_of(l, type, &x->shape, x->term);
}

/* Whether the device must compare, divide and convert its bits as unsigned. */
static inline bool npu_ops_is_unsigned(npu_dtype type)
{
    return type == NPU_U32 || type == NPU_U64;
}

#endif
