/* The part of C's <math.h> that the control core has instructions for. */
#ifndef GPNPU_MATH_H
#define GPNPU_MATH_H

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)
#define fabs(x) __builtin_fabs(x)
#define fabsf(x) __builtin_fabsf(x)
#define sqrtf(x) __builtin_sqrtf(x)
#define fminf(x, y) __builtin_fminf(x, y)
#define fmaxf(x, y) __builtin_fmaxf(x, y)
#define fmaf(x, y, z) __builtin_fmaf(x, y, z)
#define copysignf(x, y) __builtin_copysignf(x, y)

#endif
