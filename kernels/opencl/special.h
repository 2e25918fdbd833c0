/* The error and gamma functions in single precision. */

/* For x >= 0. The polynomial is a Chebyshev fit of (1 + 2x) e^(x^2) erfc x on [0, 10.1]. */
HELPER float npu_upper_erfc(float x)
{
    x = npu_bound(x, 11);
    float fit = POLYNOMIAL((x - 2) / (x + 2), 1.27697839f, -0.0927639039f, -0.166031314f,
                           0.164053331f, -0.0542055855f, -0.00804581171f, 0.00863958477f,
                           0.00127678872f, -0.00125355499f, -0.000367943304f, 2.49492838e-05f);
    return fit / (1 + 2 * x) * npu_long_exp(npu_long_product((float2)(-x, 0), (float2)(x, 0)));
}

HELPER float npu_erfc(float x)
{
    float upper = npu_upper_erfc(npu_abs(x));
    return x < 0 ? 2 - upper : upper;
}

HELPER float npu_erf(float x)
{
    if (!(npu_abs(x) < 1))
        return npu_copysign(1 - npu_upper_erfc(npu_abs(x)), x);
    return M_2_SQRTPI_F * x * POLYNOMIAL(x * x, 1, -1.0f / 3, 1.0f / 10, -1.0f / 42, 1.0f / 216,
                                         -1.0f / 1320, 1.0f / 9360, -1.0f / 75600, 1.0f / 685440,
                                         -1.0f / 6894720);
}

/* ln gamma x for a finite x > 0. The recurrence raises x to 8, where Stirling's series converges. */
HELPER __attribute__((noinline)) float2 npu_long_lgamma(float x)
{
    float2 z = (float2)(x, 0), product = (float2)(1, 0);
    for (bool first = true; z.x < 8; z = npu_long_sum(z, (float2)(1, 0)), first = false)
        product = first ? product : npu_long_product(product, z);
    float2 ln_z = npu_long_sum(npu_long_log(z.x), (float2)(z.y / z.x, 0));
    float series = POLYNOMIAL(1 / (z.x * z.x), 1.0f / 12, -1.0f / 360, 1.0f / 1260) / z.x;
    float2 sum = npu_long_product(npu_long_sum(z, (float2)(-0.5f, 0)), npu_long_sum(ln_z, (float2)(-1, 0)));
    sum = npu_long_sum(sum, (float2)(0x1.acfe3ap-2f, series - 1.416815e-08f)); /* (ln 2 pi - 1) / 2 */
    if (x >= 8)
        return sum;
    float2 ln_product = npu_long_sum(npu_long_log(product.x), (float2)(product.y / product.x, 0));
    return npu_long_sum(sum, -npu_long_sum(ln_product, npu_long_log(x)));
}

/* ln |gamma x|. Below zero, gamma x = -pi / (x gamma(-x) sin(pi x)). */
HELPER float2 npu_long_lgamma_r(float x, int *sign)
{
    float size = npu_abs(x), sine = npu_sinpi(x);
    *sign = x != x || (x <= 0 && !(npu_abs(sine) > 0)) ? 0 : x < 0 && sine < 0 ? -1 : 1;
    if (!*sign || size > 4.08e36f)
        return (float2)(x != x ? x : INFINITY, 0);
    if (size < 0x1p-30f)
        return -npu_long_log(size);
    float2 result = npu_long_lgamma(size);
    return x > 0 ? result : -npu_long_sum(result, npu_long_log(npu_abs(x * sine) * M_1_PI_F));
}

HELPER float npu_lgamma_r(float x, int *sign)
{
    float result = npu_long_lgamma_r(x, sign).x;
    return x == 1 || x == 2 ? 0 : result;
}

HELPER float npu_tgamma(float x)
{
    int sign;
    float size = npu_long_exp(npu_long_lgamma_r(x, &sign));
    return x == 0 ? 1 / x : sign ? sign * size : NAN;
}
