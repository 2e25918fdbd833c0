/* Circular and hyperbolic functions in single precision. */

#define HALF_PI_HIGH 0x1.921fb6p+0f
#define HALF_PI_MIDDLE -0x1.777a5cp-25f
#define HALF_PI_LOW -0x1.ee59dap-50f

/* An angle as whole quarter turns, and radians that are within an eighth of a turn of zero. */
typedef struct {
    int quarters;
    float rest;
} npu_angle;

/* The bits of 2 / pi, from 2^31 down. */
static constant uint npu_quarters_per_radian[] = {
    0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

/* Payne and Hanek's method: only 96 bits of 2 / pi matter to the product modulo 4. */
HELPER __attribute__((noinline)) npu_angle npu_reduce_huge(float x)
{
    uint bits = as_uint(x), mantissa = (bits & 0x7fffff) | 0x800000;
    uint skipped = (bits >> 23 & 255) - 120, window[3];
    constant uint *words = npu_quarters_per_radian + skipped / 32;
    EACH(3) window[i] = words[i] << skipped % 32 | words[i + 1] >> 1 >> (31 - skipped % 32);
    ulong turns = ((ulong)(mantissa * window[0]) << 32) + (ulong)mantissa * window[1] +
                  ((ulong)mantissa * window[2] >> 32);
    int quarters = (turns + (1ul << 61)) >> 62;
    long fraction = turns << 2;
    float2 rest = npu_exact_sum((int)(fraction >> 40) * 0x1p-24f, (int)(fraction >> 16 & 0xffffff) * 0x1p-48f);
    rest.y += (int)(fraction & 0xffff) * 0x1p-64f;
    rest = npu_long_product(rest, (float2)(HALF_PI_HIGH, HALF_PI_MIDDLE));
    float radians = npu_isfinite(x) ? rest.x + rest.y : NAN;
    return (npu_angle){x < 0 ? -quarters : quarters, x < 0 ? -radians : radians};
}

HELPER npu_angle npu_radians(float x)
{
    if (!(npu_abs(x) < 0x1p15f))
        return npu_reduce_huge(x);
    float n = npu_rint(x * M_2_PI_F);
    float rest = npu_fma(-n, HALF_PI_LOW, npu_fma(-n, HALF_PI_MIDDLE, npu_fma(-n, HALF_PI_HIGH, x)));
    return (npu_angle){n, n == 0 ? x : rest};
}

HELPER npu_angle npu_half_turns(float x)
{
    x -= 2 * npu_trunc(x / 2);
    float n = npu_rint(2 * x), rest = 2 * x - n;
    return (npu_angle){npu_max(n, -4.0f), npu_fma(rest, HALF_PI_HIGH, rest * HALF_PI_MIDDLE)};
}

HELPER float npu_small_sin(float x)
{
    float z = x * x, tail = POLYNOMIAL(z, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880);
    return npu_copysign(npu_fma(x * z, tail, x), x);
}

HELPER float npu_small_cos(float x)
{
    return POLYNOMIAL(x * x, 1, -1.0f / 2, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800);
}

HELPER float npu_sin(npu_angle angle)
{
    float size = angle.quarters & 1 ? npu_small_cos(angle.rest) : npu_small_sin(angle.rest);
    return angle.quarters & 2 ? -size : size;
}

HELPER float npu_cos(npu_angle angle) { return npu_sin((npu_angle){angle.quarters + 1, angle.rest}); }
HELPER float npu_tan(npu_angle angle) { return npu_sin(angle) / npu_cos(angle); }

/* Zeros have the signs that OpenCL prescribes. */
HELPER float npu_sinpi(float x)
{
    float result = npu_sin(npu_half_turns(x));
    return result == 0 ? npu_copysign(0, x) : result;
}

HELPER float npu_cospi(float x) { return npu_cos(npu_half_turns(x)) + 0.0f; }

/* Above tan(pi / 8), the angle is measured from the diagonal. Then it is mirrored to its octant. */
HELPER float npu_atan2(float y, float x)
{
    bool steep = npu_abs(y) > npu_abs(x);
    float low = npu_abs(steep ? x : y), high = npu_abs(steep ? y : x);
    float ratio = low == high ? high != 0 : low / high;
    bool diagonal = ratio > 0.41421356f;
    float t = diagonal ? (ratio - 1) / (ratio + 1) : ratio, z = t * t;
    float tail = POLYNOMIAL(z, -1.0f / 3, 1.0f / 5, -1.0f / 7, 1.0f / 9, -1.0f / 11, 1.0f / 13,
                            -1.0f / 15, 1.0f / 17, -1.0f / 19);
    float rest = npu_fma(t * z, tail, t), quarters = diagonal ? 0.5f : 0;
    bool behind = as_int(x) < 0;
    quarters = steep ? 1 - quarters : quarters;
    quarters = behind ? 2 - quarters : quarters;
    rest = npu_fma(quarters, HALF_PI_MIDDLE, steep != behind ? -rest : rest);
    return npu_copysign(npu_fma(quarters, HALF_PI_HIGH, rest), y);
}

HELPER float npu_asin(float x) { return npu_atan2(x, npu_sqrt(npu_fma(-x, x, 1))); }
HELPER float npu_acos(float x) { return npu_atan2(npu_sqrt(npu_fma(-x, x, 1)), x); }

/* e^|x| / 2, also where e^|x| alone would overflow. */
HELPER float npu_half_exp(float x)
{
    x = npu_abs(x);
    return x > 80 ? npu_exp(x - 8) * 1490.47899f : npu_exp(x) / 2;
}

HELPER float npu_cosh(float x)
{
    float e = npu_half_exp(x);
    return e + 0.25f / e;
}

HELPER float npu_sinh(float x)
{
    if (npu_abs(x) < 1) {
        float z = x * x;
        float tail = POLYNOMIAL(z, 1.0f / 6, 1.0f / 120, 1.0f / 5040, 1.0f / 362880, 1.0f / 39916800);
        return npu_fma(x * z, tail, x);
    }
    float e = npu_half_exp(x);
    return npu_copysign(e - 0.25f / e, x);
}

HELPER float npu_tanh(float x)
{
    float e = npu_expm1(2 * npu_abs(npu_bound(x, 10)));
    return npu_copysign(e / (e + 2), x);
}

HELPER float npu_asinh(float x)
{
    float a = npu_abs(x), z = a * a;
    return npu_copysign(a > 0x1p12f ? npu_log(a) + M_LN2_F : npu_log1p(a + z / (1 + npu_sqrt(1 + z))), x);
}

HELPER float npu_acosh(float x)
{
    float t = x - 1;
    if (x > 0x1p12f)
        return npu_log(x) + M_LN2_F;
    return x < 1 ? NAN : npu_log1p(t + npu_sqrt(npu_fma(t, t, 2 * t)));
}

HELPER float npu_atanh(float x)
{
    float a = npu_abs(x);
    return npu_copysign(npu_log1p(2 * a / (1 - a)) / 2, x);
}
