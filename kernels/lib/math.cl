/* <math.h> for the control core: OpenCL's functions under C's names. */
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

#include "../opencl/overloads.h"

/* From 2^23 on every float is whole. */
#define ROUNDING(name, mode) \
    HELPER float name(float x) \
    { \
        int whole; \
        __asm__("fcvt.w.s %0, %1, " mode : "=r"(whole) : "f"(x)); \
        return __builtin_fabsf(x) < 0x1p23f ? __builtin_copysignf(whole, x) : x; \
    }
ROUNDING(npu_rint, "rne")
ROUNDING(npu_trunc, "rtz")
ROUNDING(npu_floor, "rdn")
ROUNDING(npu_ceil, "rup")
ROUNDING(npu_round, "rmm")
HELPER float npu_exp(float x);
HELPER float npu_log(float x);

#include "../opencl/elementary.h"
#include "../opencl/trigonometric.h"
#include "../opencl/special.h"

HELPER float npu_exp(float x)
{
    x = npu_bound(x, 110);
    float n = npu_rint(x * M_LOG2E_F), r = npu_fma(-n, LN2_LOW, npu_fma(-n, LN2_HIGH, x));
    return x == x ? npu_ldexp(1 + npu_small_expm1(r), (int)n) : x;
}

HELPER float npu_log(float x)
{
    if (x > 0 && x < INFINITY)
        return npu_long_log(x).x;
    return x == 0 ? -INFINITY : x < 0 ? NAN : x;
}

/* The expressions of x and y are those of math_functions.h, for a float alone. */
#undef FLOATS
#undef UNARY
#undef BINARY
#define FLOATS(X, ...) X(float, __VA_ARGS__)
#define UNARY(T, name, result) float name##f(float x) { return result; }
#define BINARY(T, name, result) float name##f(float x, float y) { return result; }

#include "../opencl/math_functions.h"

BUILTIN_acos BUILTIN_acosh BUILTIN_asin BUILTIN_asinh BUILTIN_atan BUILTIN_atanh BUILTIN_cbrt
BUILTIN_ceil BUILTIN_cos BUILTIN_cosh BUILTIN_erf BUILTIN_erfc BUILTIN_exp BUILTIN_exp2
BUILTIN_exp10 BUILTIN_expm1 BUILTIN_floor BUILTIN_lgamma BUILTIN_log BUILTIN_log2 BUILTIN_log10
BUILTIN_log1p BUILTIN_logb BUILTIN_round BUILTIN_sin BUILTIN_sinh BUILTIN_tan BUILTIN_tanh
BUILTIN_tgamma BUILTIN_trunc
BUILTIN_atan2 BUILTIN_fdim BUILTIN_fmod BUILTIN_hypot BUILTIN_pow BUILTIN_remainder
BUILTIN_nextafter

/* These follow the control core's rounding mode. */
ROUNDING(npu_nearby, "dyn")
float rintf(float x) { return npu_nearby(x); }
float nearbyintf(float x) { return npu_nearby(x); }
int lrintf(float x) { return npu_nearby(x); }

int lroundf(float x) { return npu_round(x); }
int ilogbf(float x) { return npu_ilogb(x); }
float ldexpf(float x, int n) { return npu_ldexp(x, n); }
float scalbnf(float x, int n) { return npu_ldexp(x, n); }
float frexpf(float x, int *exponent) { return npu_frexp(x, exponent); }
float modff(float x, float *whole) { return npu_modf(x, whole); }
float remquof(float x, float y, int *quotient) { return npu_remquo(x, y, quotient); }
void sincosf(float x, float *sine, float *cosine) { *sine = npu_sincos(x, cosine); }
