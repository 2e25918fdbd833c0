/* Signs, rounding, extremes, remainders and powers. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { QUOTIENT_STEPS = 6 };

static npu_dtype input_type(const npu_lowering *l)
{
    return l->inputs[0]->type;
}

static npu_term *negative(npu_lowering *l, npu_term *x)
{
    return npu_term_is_float(x) ? FNEG(x) : npu_term_wrap(l, OP2(SUB, WHOLE(0), x), input_type(l));
}

static npu_term *absolute(npu_lowering *l, npu_term *x)
{
    if (npu_term_is_float(x))
        return FABS(x);
    return npu_dtype_min(input_type(l)) < 0 ? OP2(MAX, x, negative(l, x)) : x;
}

static npu_term *sign(npu_lowering *l, npu_term *x)
{
    if (npu_term_is_float(x))
        return CHOOSE(FLT(REAL(0), FABS(x)), OP2(FCOPYSIGN, REAL(1), x), FABS(x));
    if (npu_ops_is_unsigned(input_type(l)))
        return OP2(MINU, x, WHOLE(1));
    return OP2(MAX, OP2(MIN, x, WHOLE(1)), WHOLE(-1));
}

static npu_term *reciprocal(npu_lowering *l, npu_term *x)
{
    return FDIV(REAL(1), x);
}

static npu_term *one_instruction(npu_lowering *l, npu_term *x)
{
    return npu_term1(l, npu_operator_kind(l, input_type(l)), x);
}

static npu_term *extreme(npu_lowering *l, npu_term *const *x)
{
    return npu_term2(l, npu_operator_kind(l, input_type(l)), x[0], x[1]);
}

static npu_value *lower_extreme(npu_lowering *l)
{
    npu_value *y = l->inputs[0];
    for (int i = 1; i < l->input_count; i++)
        y = npu_ops_apply(l, y->type, extreme, y, l->inputs[i], NULL);
    return y;
}

static npu_value *lower_mean(npu_lowering *l)
{
    return npu_value_binary(l, NPU_IR_FDIV, npu_lower_arithmetic(l),
                            npu_value_scalar(l, NPU_F32, l->input_count));
}

/* Each step is exact and takes 23 bits off the quotient, which must be finite. */
static npu_term *take_multiples(npu_lowering *l, npu_term *rest, npu_term *divisor, int steps)
{
    for (int step = 0; step < steps; step++)
        rest = FMA(OP1(FROUND, FDIV(rest, divisor)), FNEG(divisor), rest);
    return rest;
}

/* A divisor below 1 may have no finite quotient, so larger multiples of it go first. */
static npu_term *take_large_multiples(npu_lowering *l, npu_term *rest, npu_term *divisor)
{
    npu_term *is_small = FLT(divisor, REAL(1)), *normal = FMUL(divisor, REAL(0x1p24));
    npu_term *fraction = OP2(AND, OP1(TO_BITS, normal), WHOLE(0x7fffff));
    npu_term *from_one = OP1(FROM_BITS, OP2(OR, fraction, WHOLE(0x3f800000)));
    rest = take_multiples(l, rest, CHOOSE(is_small, from_one, divisor), QUOTIENT_STEPS);
    return take_multiples(l, rest, CHOOSE(is_small, normal, divisor), 1);
}

/* As C's fmodf. */
static npu_term *float_remainder(npu_lowering *l, npu_term *x, npu_term *y)
{
    npu_term *rest = FABS(x), *divisor = FABS(y);
    double fixed;
    if (!npu_term_is_number(y, &fixed) || fabs(fixed) < 1)
        rest = take_large_multiples(l, rest, divisor);
    rest = take_multiples(l, rest, divisor, QUOTIENT_STEPS);
    rest = CHOOSE(FLT(rest, REAL(0)), FADD(rest, divisor), rest);
    return CHOOSE(FLT(FABS(x), divisor), x, OP2(FCOPYSIGN, rest, x));
}

static npu_term *modulo(npu_lowering *l, npu_term *const *x)
{
    npu_dtype type = input_type(l);
    if (npu_ops_is_unsigned(type))
        return npu_term_divide(l, NPU_IR_REMU, x[0], x[1]);
    bool is_float = npu_dtype_is_float(type);
    npu_term *rest =
        is_float ? float_remainder(l, x[0], x[1]) : npu_term_divide(l, NPU_IR_REM, x[0], x[1]);
    if (npu_attr_int(l->node, "fmod", 0))
        return rest;
    npu_term *zero = npu_term_like(l, rest, 0);
    npu_term *opposes =
        CHOOSE(npu_term_less(l, x[1], zero, type), npu_term_less(l, zero, rest, type),
               npu_term_less(l, rest, zero, type));
    npu_term *floored = CHOOSE(opposes, is_float ? FADD(rest, x[1]) : OP2(ADD, rest, x[1]), rest);
    return is_float ? OP2(FCOPYSIGN, floored, x[1]) : floored;
}

/* Only 0, 1 and -1 have a negative or large power that fits, and for them its parity is enough. */
static npu_term *integer_power(npu_lowering *l, npu_term *x, npu_term *y)
{
    if (y->kind == NPU_IR_CONST && y->bits <= NPU_MAX_UNROLLED_POWER)
        return npu_term_repeated_product(l, x, (int)y->bits);
    npu_term *count = OP2(MINU, y, OP2(OR, OP2(AND, y, WHOLE(1)), WHOLE(62)));
    npu_term *product = npu_term_like(l, x, 1), *square = x;
    for (int bit = 1; bit < 64; bit *= 2, square = OP2(MUL, square, square))
        product = CHOOSE(OP2(AND, count, WHOLE(bit)), OP2(MUL, product, square), product);
    npu_term *is_beyond_one = OP2(LTU, WHOLE(2), OP2(ADD, x, WHOLE(1)));
    if (npu_is_pair(x)) {
        npu_term *low =
            npu_term_trap(l, npu_pair_low(product), OP2(AND, OP2(LT, WHOLE(63), y), is_beyond_one),
                          WHOLE(1), (npu_trap){"a power exceeds 64 bits", NPU_SHOW_NOTHING, ""});
        product = npu_pair_of(l, low, npu_pair_high(l, product), product->bounds);
    }
    return CHOOSE(OP2(AND, OP2(LT, y, WHOLE(0)), is_beyond_one), WHOLE(0), product);
}

/* As a float, a large exponent is even. */
static npu_term *whole_power(npu_lowering *l, npu_term *x, npu_term *y)
{
    bool is_unsigned = npu_ops_is_unsigned(l->inputs[1]->type);
    if (y->kind == NPU_IR_CONST && fabs((double)(int32_t)y->bits) <= 0x1p24 && !is_unsigned)
        return npu_term_pow(l, x, REAL((int32_t)y->bits));
    npu_term *size = npu_term_pow(l, FABS(x), is_unsigned ? OP1(FROM_UINT, y) : OP1(FROM_INT, y));
    npu_term *is_odd = OP2(AND, npu_is_pair(y) ? npu_pair_low(y) : y, WHOLE(1));
    return CHOOSE(is_odd, OP2(FCOPYSIGN, size, x), size);
}

static npu_term *power(npu_lowering *l, npu_term *const *x)
{
    npu_term *y = npu_is_pair(x[1]) && npu_pair_is_short(x[1]) && l->inputs[1]->type == NPU_I64
                      ? npu_pair_low(x[1])
                      : x[1];
    if (npu_term_is_float(x[0]))
        return npu_term_is_float(y) ? npu_term_pow(l, x[0], y) : whole_power(l, x[0], y);
    if (!npu_term_is_float(y))
        return integer_power(l, x[0], y);
    /* A whole root must not be truncated to the number below. */
    npu_term *real = FMUL(npu_term_pow(l, OP1(FROM_INT, x[0]), y), REAL(1 + 0x1p-20));
    npu_term *whole = npu_term_is_whole(l, y), *rounded = OP1(TO_INT, real);
    /* Beyond 32 bits a float has too few of the digits. */
    if (npu_is_pair(x[0]))
        rounded =
            npu_pair_narrow(l, npu_pair_from_float(l, CHOOSE(whole, REAL(0), real), true), NPU_I64);
    return CHOOSE(whole, integer_power(l, x[0], OP1(TO_INT, CHOOSE(whole, y, REAL(0)))), rounded);
}

// clang-format off
#define INSTRUCTION(name, KIND) {FLOAT_FUNCTION(name, one_instruction), .with.kinds.of_float = NPU_IR_##KIND}
#define EXTREME(name) \
    name, NULL, lower_extreme, {1, NPU_MANY, NPU_NUMBERS, NPU_MANY}, .traits = NPU_CHAINS | NPU_WIDE | NPU_KEEPS_MASKS

const npu_operator npu_arithmetic_operators[] = {
    {NPU_FUNCTION("Neg", NPU_FLOATS | NPU_SIGNED, negative), .traits = NPU_WIDE | NPU_KEEPS_MASKS},
    {NPU_FUNCTION("Abs", NPU_NUMBERS, absolute), .traits = NPU_WIDE},
    {NPU_FUNCTION("Sign", NPU_NUMBERS, sign), .traits = NPU_WIDE},
    {FLOAT_FUNCTION("Reciprocal", reciprocal)},
    INSTRUCTION("Sqrt", FSQRT),
    INSTRUCTION("Floor", FFLOOR),
    INSTRUCTION("Ceil", FCEIL),
    INSTRUCTION("Round", FROUND),
    {EXTREME("Max"), NPU_KINDS(FMAXM, MAX, MAXU)},
    {EXTREME("Min"), NPU_KINDS(FMINM, MIN, MINU)},
    {"Mean", NULL, lower_mean, {1, NPU_MANY, NPU_FLOATS, NPU_MANY}, NPU_KINDS(FADD, ADD, ADD)},
    {"Mod", NULL, npu_lower_binary, {2, 2, NPU_NUMBERS, 2}, "fmod", NPU_WIDE, .with.formula = modulo},
    {"Pow", NULL, npu_lower_binary, {2, 2, NPU_FLOATS | 1 << NPU_I32 | 1 << NPU_I64, 1}, "axis broadcast", NPU_WIDE,
     .with.formula = power},
    {0},
};
// clang-format on
