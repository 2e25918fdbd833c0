/* Rounding, exponents, logarithms and powers in single precision. They rest on the seven functions
 * of pe_instructions.h, which the control core has in software. */

#define npu_abs __builtin_fabsf
#define npu_fma __builtin_fmaf
#define npu_sqrt __builtin_sqrtf
#define npu_copysign __builtin_copysignf
#define npu_min __builtin_fminf
#define npu_max __builtin_fmaxf
#define npu_isfinite(x) (npu_abs(x) < INFINITY)

/* The coefficients are from the constant term up. */
#define POLYNOMIAL(x, ...) ({ \
    const float terms[] = {__VA_ARGS__}, at = x; \
    enum { LAST = sizeof terms / sizeof *terms - 1 }; \
    float sum = terms[LAST]; \
    EACH(LAST) sum = npu_fma(sum, at, terms[LAST - 1 - i]); \
    sum; })

/* A constant's nearest float, and what that misses. */
#define LN2_HIGH 0x1.62e430p-1f
#define LN2_LOW -0x1.05c610p-29f
#define LOG10_2_HIGH 0x1.344136p-2f
#define LOG10_2_LOW -0x1.ec10c0p-27f

HELPER float npu_two_to(int n) { return as_float((n + 127) << 23); }

/* The mantissa is from 0.5 up to 1. */
HELPER float npu_frexp(float x, int *exponent)
{
    bool tiny = npu_abs(x) < FLT_MIN, ordinary = x != 0 && npu_isfinite(x);
    uint bits = as_uint(tiny ? x * 0x1p24f : x);
    *exponent = ordinary ? (int)(bits >> 23 & 255) - 126 - 24 * tiny : 0;
    return ordinary ? as_float((bits & 0x807fffff) | 0x3f000000) : x;
}

/* Only the second product can round. */
HELPER float npu_ldexp(float x, int n)
{
    int exponent;
    float mantissa = npu_frexp(x, &exponent);
    n = exponent + (n < -400 ? -400 : n > 400 ? 400 : n);
    n = n < -200 ? -200 : n > 200 ? 200 : n;
    return mantissa * npu_two_to(n / 2) * npu_two_to(n - n / 2);
}

HELPER int npu_ilogb(float x)
{
    int exponent;
    npu_frexp(x, &exponent);
    return x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : npu_isfinite(x) ? exponent - 1 : INT_MAX;
}

HELPER float npu_bound(float x, float limit) { return x > limit ? limit : x < -limit ? -limit : x; }

/* 2^n e^r, for a whole n. */
HELPER float npu_scaled_exp(float r, float n)
{
    int whole = (int)npu_max(n, -200.0f);
    return npu_exp(r) * npu_two_to(whole / 2) * npu_two_to(whole - whole / 2);
}

HELPER float npu_exp2(float x)
{
    x = npu_bound(x, 160);
    float n = npu_rint(x);
    return npu_scaled_exp((x - n) * M_LN2_F, n);
}

HELPER float npu_exp10(float x)
{
    x = npu_bound(x, 50);
    float n = npu_rint(x * (M_LN10_F / M_LN2_F));
    return npu_scaled_exp(npu_fma(-n, LOG10_2_LOW, npu_fma(-n, LOG10_2_HIGH, x)) * M_LN10_F, n);
}

/* For x from -1 to 1. */
HELPER float npu_small_expm1(float x)
{
    float tail = POLYNOMIAL(x, 1.0f / 2, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040,
                            1.0f / 40320, 1.0f / 362880, 1.0f / 3628800, 1.0f / 39916800);
    return npu_copysign(npu_fma(x * x, tail, x), x);
}

HELPER float npu_expm1(float x) { return npu_abs(x) < 1 ? npu_small_expm1(x) : npu_exp(x) - 1; }

/* x is 2^exponent times a number within a factor of sqrt 2 of one. */
HELPER float npu_near_one(float x, float *exponent)
{
    int n;
    float mantissa = npu_frexp(x, &n);
    bool low = mantissa < M_SQRT1_2_F;
    *exponent = n - low;
    return low ? 2 * mantissa : mantissa;
}

HELPER float npu_log2(float x)
{
    float n, ln = npu_log(npu_near_one(x, &n));
    return npu_fma(ln, M_LOG2E_F, n);
}

HELPER float npu_log10(float x)
{
    float n, ln = npu_log(npu_near_one(x, &n));
    return npu_fma(n, LOG10_2_HIGH, npu_fma(ln, M_LOG10E_F, n * LOG10_2_LOW));
}

/* The second term makes up for the rounding of 1 + x. */
HELPER float npu_log1p(float x)
{
    float u = 1 + x;
    if (u == 1)
        return x;
    return npu_log(u) + (u > 0 && u < 0x1p24f ? (x - (u - 1)) / u : 0);
}

/* A float2 here is a number and its rounding error, which give about 48 bits. */
HELPER float2 npu_exact_sum(float a, float b)
{
    float sum = a + b, from_b = sum - a;
    return (float2)(sum, (a - (sum - from_b)) + (b - from_b));
}

HELPER float2 npu_long_product(float2 a, float2 b)
{
    float product = a.x * b.x;
    return (float2)(product, npu_fma(a.x, b.x, -product) + npu_fma(a.x, b.y, a.y * b.x));
}

HELPER float2 npu_long_sum(float2 a, float2 b)
{
    float2 sum = npu_exact_sum(a.x, b.x);
    return npu_exact_sum(sum.x, sum.y + a.y + b.y);
}

/* For a positive, finite x: ln m = 2 atanh s, with s = (m - 1) / (m + 1). */
HELPER float2 npu_long_log(float x)
{
    float n, m = npu_near_one(x, &n), f = m - 1, s = f / (m + 1);
    float s_low = npu_fma(-s, f, npu_fma(-2, s, f)) / (m + 1), z = s * s;
    float tail = s * z * POLYNOMIAL(z, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11);
    float2 ln_m = npu_exact_sum(2 * s, tail + 2 * s_low * (1 + z));
    return npu_long_sum(npu_long_product((float2)(n, 0), (float2)(LN2_HIGH, LN2_LOW)), ln_m);
}

HELPER float npu_long_exp(float2 x)
{
    if (!(npu_abs(x.x) < 110))
        return npu_exp(x.x);
    float n = npu_rint(x.x * M_LOG2E_F);
    return npu_scaled_exp(npu_fma(-n, LN2_HIGH, x.x) + npu_fma(-n, LN2_LOW, x.y), n);
}

/* |x|^y, whose sign is x's if `odd`. It is NaN for 0^0, inf^0 and 1^inf. */
HELPER float npu_power(float x, float2 y, bool odd)
{
    float size = npu_abs(x);
    float2 ln = size > 0 && size < INFINITY ? npu_long_log(size) : (float2)(npu_log(size), 0);
    float result = npu_long_exp(npu_long_product(ln, y));
    return odd ? npu_copysign(result, x) : result;
}

HELPER float npu_pow(float x, float y)
{
    bool whole = npu_rint(y) == y;
    if (y == 0 || x == 1 || (x == -1 && npu_abs(y) == INFINITY))
        return 1;
    if (x < 0 && x > -INFINITY && !whole)
        return NAN;
    return npu_power(x, (float2)(y, 0), whole && npu_rint(y / 2) != y / 2);
}

HELPER float2 npu_long_of(int n) { return npu_exact_sum(n & ~255, n & 255); }

HELPER float npu_rootn(float x, int n)
{
    if (n == 0 || (x < 0 && n % 2 == 0))
        return NAN;
    float2 whole = npu_long_of(n);
    float inverse = 1 / whole.x;
    float missed = npu_fma(-inverse, whole.y, npu_fma(-inverse, whole.x, 1)) * inverse;
    return npu_power(x, (float2)(inverse, missed), n & 1);
}

/* One step of Newton's method polishes the root of the mantissa. */
HELPER float npu_cbrt(float x)
{
    int n;
    float m = npu_abs(npu_frexp(x, &n));
    if (x == 0 || !npu_isfinite(x))
        return x;
    int third = (int)npu_rint(n * (1.0f / 3));
    m *= npu_two_to(n - 3 * third);
    float root = npu_exp(npu_log(m) * (1.0f / 3));
    root += npu_fma(-root * root, root, m) / (3 * root * root);
    return npu_copysign(root * npu_two_to(third), x);
}

/* A power of two that brings squares of numbers up to `largest` into range. */
HELPER float npu_square_scale(float largest)
{
    return largest > 0x1p60f ? 0x1p-70f : largest < 0x1p-40f ? 0x1p100f : 1;
}

HELPER float npu_hypot(float x, float y)
{
    float largest = npu_max(npu_abs(x), npu_abs(y)), scale = npu_square_scale(largest);
    x *= scale;
    y *= scale;
    return largest == INFINITY ? largest : npu_sqrt(npu_fma(x, x, y * y)) / scale;
}

/* Long division of the mantissas, eight bits at a time, so it is exact. It gives the quotient's low
 * bits. */
HELPER float npu_fmod(float x, float y, uint *quotient)
{
    *quotient = 0;
    if (!npu_isfinite(x) || y == 0 || y != y)
        return NAN;
    if (npu_abs(x) < npu_abs(y))
        return x;
    int high, low;
    uint rest = npu_abs(npu_frexp(x, &high)) * 0x1p24f, divisor = npu_abs(npu_frexp(y, &low)) * 0x1p24f;
    int left = high - low;
    do {
        int bits = left < 8 ? left : 8;
        *quotient = (*quotient << bits) + (rest << bits) / divisor;
        rest = (rest << bits) % divisor;
        left -= bits;
    } while (left);
    return npu_copysign(npu_ldexp(rest, low - 24), x);
}

HELPER float npu_remquo(float x, float y, int *quotient)
{
    uint count;
    float rest = npu_fmod(x, y, &count), twice = 2 * npu_abs(rest);
    if (twice > npu_abs(y) || (twice == npu_abs(y) && count & 1)) {
        rest -= npu_copysign(y, x);
        count++;
    }
    *quotient = (as_int(x) ^ as_int(y)) < 0 ? -(count & 127) : count & 127;
    return rest;
}
