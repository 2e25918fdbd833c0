/* C's <math.h> in single precision, within OpenCL's bounds on error. No function sets errno. */
#ifndef GPNPU_MATH_H
#define GPNPU_MATH_H

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF INFINITY

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.318309886183790671538
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)

/* The control core has instructions for these. */
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
#define fabs(x) __builtin_fabs(x)
#define fabsf(x) __builtin_fabsf(x)
#define sqrtf(x) __builtin_sqrtf(x)
#define fminf(x, y) __builtin_fminf(x, y)
#define fmaxf(x, y) __builtin_fmaxf(x, y)
#define fmaf(x, y, z) __builtin_fmaf(x, y, z)
#define copysignf(x, y) __builtin_copysignf(x, y)

float acosf(float x);
float acoshf(float x);
float asinf(float x);
float asinhf(float x);
float atanf(float x);
float atanhf(float x);
float cbrtf(float x);
float ceilf(float x);
float cosf(float x);
float coshf(float x);
float erff(float x);
float erfcf(float x);
float expf(float x);
float exp2f(float x);
float exp10f(float x);
float expm1f(float x);
float floorf(float x);
float lgammaf(float x);
float logf(float x);
float log2f(float x);
float log10f(float x);
float log1pf(float x);
float logbf(float x);
float nearbyintf(float x);
float rintf(float x);
float roundf(float x);
float sinf(float x);
float sinhf(float x);
float tanf(float x);
float tanhf(float x);
float tgammaf(float x);
float truncf(float x);
float atan2f(float x, float y);
float fdimf(float x, float y);
float fmodf(float x, float y);
float hypotf(float x, float y);
float nextafterf(float x, float y);
float powf(float x, float y);
float remainderf(float x, float y);
long lrintf(float x);
long lroundf(float x);
int ilogbf(float x);
float ldexpf(float x, int n);
float scalbnf(float x, int n);
float frexpf(float x, int *exponent);
float modff(float x, float *whole);
float remquof(float x, float y, int *quotient);
void sincosf(float x, float *sine, float *cosine);

/* Without the f, a name takes a float, as in <tgmath.h>. A double would lose digits unseen. */
#define GPNPU_FOR_FLOAT static inline __attribute__((overloadable, always_inline, nodebug)) float
#define GPNPU_FOR_DOUBLE(name)                                                                     \
    __attribute__((overloadable,                                                                   \
                   unavailable("the device's <math.h> has only float; use " #name "f"))) double
#define GPNPU_UNARY(name)                                                                          \
    GPNPU_FOR_FLOAT name(float x)                                                                  \
    {                                                                                              \
        return name##f(x);                                                                         \
    }                                                                                              \
    GPNPU_FOR_DOUBLE(name) name(double x);
#define GPNPU_BINARY(name)                                                                         \
    GPNPU_FOR_FLOAT name(float x, float y)                                                         \
    {                                                                                              \
        return name##f(x, y);                                                                      \
    }                                                                                              \
    GPNPU_FOR_DOUBLE(name) name(double x, double y);
GPNPU_UNARY(acos)
GPNPU_UNARY(acosh)
GPNPU_UNARY(asin)
GPNPU_UNARY(asinh)
GPNPU_UNARY(atan)
GPNPU_UNARY(atanh)
GPNPU_UNARY(cbrt)
GPNPU_UNARY(ceil)
GPNPU_UNARY(cos)
GPNPU_UNARY(cosh)
GPNPU_UNARY(erf)
GPNPU_UNARY(erfc)
GPNPU_UNARY(exp)
GPNPU_UNARY(exp10)
GPNPU_UNARY(exp2)
GPNPU_UNARY(expm1)
GPNPU_UNARY(floor)
GPNPU_UNARY(lgamma)
GPNPU_UNARY(log)
GPNPU_UNARY(log10)
GPNPU_UNARY(log1p)
GPNPU_UNARY(log2)
GPNPU_UNARY(logb)
GPNPU_UNARY(nearbyint)
GPNPU_UNARY(rint)
GPNPU_UNARY(round)
GPNPU_UNARY(sin)
GPNPU_UNARY(sinh)
GPNPU_UNARY(sqrt)
GPNPU_UNARY(tan)
GPNPU_UNARY(tanh)
GPNPU_UNARY(tgamma)
GPNPU_UNARY(trunc)
GPNPU_BINARY(atan2)
GPNPU_BINARY(copysign)
GPNPU_BINARY(fdim)
GPNPU_BINARY(fmax)
GPNPU_BINARY(fmin)
GPNPU_BINARY(fmod)
GPNPU_BINARY(hypot)
GPNPU_BINARY(nextafter)
GPNPU_BINARY(pow)
GPNPU_BINARY(remainder)

#endif
