/* The math and common functions. A half is computed as a float, and rounded. */

#define BUILTIN_acos FLOATS(UNARY, acos, npu_acos(x))
#define BUILTIN_acosh FLOATS(UNARY, acosh, npu_acosh(x))
#define BUILTIN_acospi FLOATS(UNARY, acospi, npu_acos(x) / M_PI_F)
#define BUILTIN_asin FLOATS(UNARY, asin, npu_asin(x))
#define BUILTIN_asinh FLOATS(UNARY, asinh, npu_asinh(x))
#define BUILTIN_asinpi FLOATS(UNARY, asinpi, npu_asin(x) / M_PI_F)
#define BUILTIN_atan FLOATS(UNARY, atan, npu_atan2(x, 1))
#define BUILTIN_atanh FLOATS(UNARY, atanh, npu_atanh(x))
#define BUILTIN_atanpi FLOATS(UNARY, atanpi, npu_atan2(x, 1) / M_PI_F)
#define BUILTIN_cbrt FLOATS(UNARY, cbrt, npu_cbrt(x))
#define BUILTIN_ceil FLOATS(UNARY, ceil, npu_ceil(x))
#define BUILTIN_cos FLOATS(UNARY, cos, npu_cos(npu_radians(x)))
#define BUILTIN_cosh FLOATS(UNARY, cosh, npu_cosh(x))
#define BUILTIN_cospi FLOATS(UNARY, cospi, npu_cospi(x))
#define BUILTIN_erf FLOATS(UNARY, erf, npu_erf(x))
#define BUILTIN_erfc FLOATS(UNARY, erfc, npu_erfc(x))
#define BUILTIN_exp FLOATS(UNARY, exp, npu_exp(x))
#define BUILTIN_exp2 FLOATS(UNARY, exp2, npu_exp2(x))
#define BUILTIN_exp10 FLOATS(UNARY, exp10, npu_exp10(x))
#define BUILTIN_expm1 FLOATS(UNARY, expm1, npu_expm1(x))
#define BUILTIN_fabs FLOATS(UNARY, fabs, npu_abs(x))
#define BUILTIN_floor FLOATS(UNARY, floor, npu_floor(x))
#define BUILTIN_lgamma FLOATS(UNARY, lgamma, ({ int sign; npu_lgamma_r(x, &sign); }))
#define BUILTIN_log FLOATS(UNARY, log, npu_log(x))
#define BUILTIN_log2 FLOATS(UNARY, log2, npu_log2(x))
#define BUILTIN_log10 FLOATS(UNARY, log10, npu_log10(x))
#define BUILTIN_log1p FLOATS(UNARY, log1p, npu_log1p(x))
#define BUILTIN_logb FLOATS(UNARY, logb, x == 0 ? -INFINITY : npu_isfinite(x) ? npu_ilogb(x) : npu_abs(x))
#define BUILTIN_rint FLOATS(UNARY, rint, npu_rint(x))
#define BUILTIN_round FLOATS(UNARY, round, npu_round(x))
#define BUILTIN_rsqrt FLOATS(UNARY, rsqrt, 1 / npu_sqrt(x))
#define BUILTIN_sin FLOATS(UNARY, sin, npu_sin(npu_radians(x)))
#define BUILTIN_sinh FLOATS(UNARY, sinh, npu_sinh(x))
#define BUILTIN_sinpi FLOATS(UNARY, sinpi, npu_sinpi(x))
#define BUILTIN_sqrt FLOATS(UNARY, sqrt, npu_sqrt(x))
#define BUILTIN_tan FLOATS(UNARY, tan, npu_tan(npu_radians(x)))
#define BUILTIN_tanh FLOATS(UNARY, tanh, npu_tanh(x))
#define BUILTIN_tanpi FLOATS(UNARY, tanpi, npu_sinpi(x) / npu_cospi(x))
#define BUILTIN_tgamma FLOATS(UNARY, tgamma, npu_tgamma(x))
#define BUILTIN_trunc FLOATS(UNARY, trunc, npu_trunc(x))

HELPER float npu_powr(float x, float y) { return x < 0 ? NAN : npu_power(x, (float2)(y, 0), false); }

#define BUILTIN_atan2 FLOATS(BINARY, atan2, npu_atan2(x, y))
#define BUILTIN_atan2pi FLOATS(BINARY, atan2pi, npu_atan2(x, y) / M_PI_F)
#define BUILTIN_copysign BINARY(float, copysign, npu_copysign(x, y)) BINARY(half, copysign, __builtin_copysignf16(x, y))
#define BUILTIN_fdim FLOATS(BINARY, fdim, x <= y ? 0 : x - y)
#define BUILTIN_fmod FLOATS(BINARY, fmod, ({ uint quotient; npu_fmod(x, y, &quotient); }))
#define BUILTIN_hypot FLOATS(BINARY, hypot, npu_hypot(x, y))
#define BUILTIN_maxmag FLOATS(BINARY, maxmag, npu_abs(x) > npu_abs(y) ? x : npu_abs(y) > npu_abs(x) ? y : npu_max(x, y))
#define BUILTIN_minmag FLOATS(BINARY, minmag, npu_abs(x) < npu_abs(y) ? x : npu_abs(y) < npu_abs(x) ? y : npu_min(x, y))
#define BUILTIN_pow FLOATS(BINARY, pow, npu_pow(x, y))
#define BUILTIN_powr FLOATS(BINARY, powr, npu_powr(x, y))
#define BUILTIN_remainder FLOATS(BINARY, remainder, ({ int quotient; npu_remquo(x, y, &quotient); }))
#define BUILTIN_fmax FLOATS(BINARY, fmax, npu_max(x, y)) FLOATS(WITH_SCALAR, fmax)
#define BUILTIN_fmin FLOATS(BINARY, fmin, npu_min(x, y)) FLOATS(WITH_SCALAR, fmin)

#define FUSED(name) TERNARY(float, name, npu_fma(x, y, z)) TERNARY(half, name, __builtin_fmaf16(x, y, z))
#define BUILTIN_fma FUSED(fma)
#define BUILTIN_mad FUSED(mad)

#define NEXT_AFTER(T, name) BINARY(T, name, x != x || y != y ? x + y : x == y ? y : \
    x == 0 ? (T)npu_copysign(FROM_BITS(T, 1), y) : FROM_BITS(T, BITS_OF(T, x) + ((x < y) == (x > 0) ? 1 : -1)))
#define BUILTIN_nextafter FLOATS(NEXT_AFTER, nextafter)
#define BUILTIN_nan \
    DEFINE_1(float, nan, uint, as_float(0x7fc00000 | (x & 0x3fffff))) \
    DEFINE_1(half, nan, ushort, FROM_BITS(half, 0x7e00 | (x & 0x1ff)))

#define TO_INT(T, name, result) DEFINE_1(int, name, T, result)
#define WITH_INT(T, name, result) DEFINE_2(T, name, T, int, result)
#define WITH_ONE_INT(T, name) VECTORS(MAP_VS, T, name, int)
#define BUILTIN_ilogb FLOATS(TO_INT, ilogb, npu_ilogb(x))
#define BUILTIN_ldexp FLOATS(WITH_INT, ldexp, npu_ldexp(x, y)) FLOATS(WITH_ONE_INT, ldexp)
#define BUILTIN_pown FLOATS(WITH_INT, pown, y ? npu_power(x, npu_long_of(y), y & 1) : 1)
#define BUILTIN_rootn FLOATS(WITH_INT, rootn, npu_rootn(x, y))

/* These also store a result of type O, which `helper` gives as a C. ARGUMENTS is ONE or TWO. */
#define ONE(before, after) before x after
#define TWO(before, after) before x after, before y after
#define STORING_VECTOR(N, space, T, name, ARGUMENTS, O) \
    BUILTIN T##N name(ARGUMENTS(T##N, ), space O##N *out) \
    { \
        T##N r; O##N all; O one; \
        EACH(N) { r[i] = name(ARGUMENTS(, [i]), &one); all[i] = one; } \
        *out = all; \
        return r; \
    }
#define STORING_SCALAR(space, T, name, ARGUMENTS, O, C, helper) \
    BUILTIN T name(ARGUMENTS(T, ), space O *out) \
    { C second; T r = helper(ARGUMENTS(, ), &second); *out = second; return r; }
#define STORING_VECTORS(space, ...) VECTORS(STORING_VECTOR, space, __VA_ARGS__)
#define STORING(T, name, ARGUMENTS, O, C, helper) \
    WRITABLE_SPACES(STORING_SCALAR, T, name, ARGUMENTS, O, C, helper) \
    WRITABLE_SPACES(STORING_VECTORS, T, name, ARGUMENTS, O)
#define STORING_FLOAT(T, name, helper) STORING(T, name, ONE, T, float, helper)

HELPER float npu_modf(float x, float *whole)
{
    *whole = npu_trunc(x);
    return npu_copysign(npu_abs(x) == INFINITY ? 0 : x - *whole, x);
}

/* The fraction never rounds up to 1. */
#define FRACT(T, below_one) \
    HELPER T npu_fract(T x, float *whole) \
    { \
        *whole = npu_floor(x); \
        T rest = x == 0 || npu_abs(x) == INFINITY ? npu_copysign(0, x) : x - *whole; \
        return rest >= 1 ? below_one : rest; \
    }
FRACT(float, 0x1.fffffep-1f)
FRACT(half, 0x1.ffcp-1f)

HELPER float npu_sincos(float x, float *cosine)
{
    npu_angle angle = npu_radians(x);
    *cosine = npu_cos(angle);
    return npu_sin(angle);
}

#define BUILTIN_fract FLOATS(STORING_FLOAT, fract, npu_fract)
#define BUILTIN_modf FLOATS(STORING_FLOAT, modf, npu_modf)
#define BUILTIN_sincos FLOATS(STORING_FLOAT, sincos, npu_sincos)
#define BUILTIN_frexp FLOATS(STORING, frexp, ONE, int, int, npu_frexp)
#define BUILTIN_lgamma_r FLOATS(STORING, lgamma_r, ONE, int, int, npu_lgamma_r)
#define BUILTIN_remquo FLOATS(STORING, remquo, TWO, int, int, npu_remquo)

/* Those of reduced accuracy. */
#define npu_rough_radians(x) npu_half_turns((x) * M_1_PI_F)
#define BUILTIN_half_cos UNARY(float, half_cos, npu_cos(npu_radians(x)))
#define BUILTIN_half_divide BINARY(float, half_divide, x / y)
#define BUILTIN_half_exp UNARY(float, half_exp, npu_exp(x))
#define BUILTIN_half_exp10 UNARY(float, half_exp10, npu_exp(x * M_LN10_F))
#define BUILTIN_half_exp2 UNARY(float, half_exp2, npu_exp(x * M_LN2_F))
#define BUILTIN_half_log UNARY(float, half_log, npu_log(x))
#define BUILTIN_half_log10 UNARY(float, half_log10, npu_log(x) * M_LOG10E_F)
#define BUILTIN_half_log2 UNARY(float, half_log2, npu_log(x) * M_LOG2E_F)
#define BUILTIN_half_powr BINARY(float, half_powr, npu_exp(y * npu_log(x)))
#define BUILTIN_half_recip UNARY(float, half_recip, 1 / x)
#define BUILTIN_half_rsqrt UNARY(float, half_rsqrt, 1 / npu_sqrt(x))
#define BUILTIN_half_sin UNARY(float, half_sin, npu_sin(npu_radians(x)))
#define BUILTIN_half_sqrt UNARY(float, half_sqrt, npu_sqrt(x))
#define BUILTIN_half_tan UNARY(float, half_tan, npu_tan(npu_radians(x)))
#define BUILTIN_native_cos UNARY(float, native_cos, npu_cos(npu_rough_radians(x)))
#define BUILTIN_native_divide BINARY(float, native_divide, x / y)
#define BUILTIN_native_exp UNARY(float, native_exp, npu_exp(x))
#define BUILTIN_native_exp10 UNARY(float, native_exp10, npu_exp(x * M_LN10_F))
#define BUILTIN_native_exp2 UNARY(float, native_exp2, npu_exp(x * M_LN2_F))
#define BUILTIN_native_log UNARY(float, native_log, npu_log(x))
#define BUILTIN_native_log10 UNARY(float, native_log10, npu_log(x) * M_LOG10E_F)
#define BUILTIN_native_log2 UNARY(float, native_log2, npu_log(x) * M_LOG2E_F)
#define BUILTIN_native_powr BINARY(float, native_powr, npu_exp(y * npu_log(x)))
#define BUILTIN_native_recip UNARY(float, native_recip, 1 / x)
#define BUILTIN_native_rsqrt UNARY(float, native_rsqrt, 1 / npu_sqrt(x))
#define BUILTIN_native_sin UNARY(float, native_sin, npu_sin(npu_rough_radians(x)))
#define BUILTIN_native_sqrt UNARY(float, native_sqrt, npu_sqrt(x))
#define BUILTIN_native_tan UNARY(float, native_tan, npu_tan(npu_rough_radians(x)))

/* The common functions. Integers have the first three too. */
#define BUILTIN_max INTEGERS(BINARY, max, x < y ? y : x) FLOATS(BINARY, max, npu_max(x, y)) NUMBERS(WITH_SCALAR, max)
#define BUILTIN_min INTEGERS(BINARY, min, y < x ? y : x) FLOATS(BINARY, min, npu_min(x, y)) NUMBERS(WITH_SCALAR, min)
#define BUILTIN_clamp \
    INTEGERS(TERNARY, clamp, (x = x < y ? y : x, z < x ? z : x)) \
    FLOATS(TERNARY, clamp, npu_min(npu_max(x, y), z)) NUMBERS(WITH_SCALARS, VSS, clamp)
#define BUILTIN_degrees FLOATS(UNARY, degrees, x * 57.2957795f)
#define BUILTIN_radians FLOATS(UNARY, radians, x * 0.0174532925f)
#define BUILTIN_sign FLOATS(UNARY, sign, x != x ? 0 : x == 0 ? x : npu_copysign(1, x))
#define BUILTIN_mix FLOATS(TERNARY, mix, npu_fma((float)y - x, z, x)) FLOATS(WITH_SCALARS, VVS, mix)
#define BUILTIN_step FLOATS(BINARY, step, y < x ? 0 : 1) FLOATS(WITH_SCALARS, SV, step)

HELPER float npu_smoothstep(float low, float high, float x)
{
    float t = npu_min(npu_max((x - low) / (high - low), 0), 1);
    return t * t * (3 - 2 * t);
}

#define BUILTIN_smoothstep \
    FLOATS(TERNARY, smoothstep, npu_smoothstep(x, y, z)) FLOATS(WITH_SCALARS, SSV, smoothstep)
