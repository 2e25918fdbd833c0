/* The conversions: convert_TYPE, with a width, _sat and a rounding mode, each optional. */

enum { ROUND, ROUND_rte, ROUND_rtz, ROUND_rtp, ROUND_rtn };

HELPER __attribute__((always_inline)) float npu_whole(float x, int mode)
{
    return mode == ROUND_rte ? npu_rint(x) : mode == ROUND_rtp ? npu_ceil(x) : mode == ROUND_rtn ? npu_floor(x) : x;
}

/* What to add to the bits of the nearest float, which misses the exact value on side `error`. */
HELPER __attribute__((always_inline)) int npu_correction(int error, bool negative, int mode)
{
    int outward = negative ? -error : error;
    if (mode == ROUND_rtz || mode == (negative ? ROUND_rtp : ROUND_rtn))
        return -(outward > 0);
    return mode >= ROUND_rtp && outward < 0;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* The first float above the integer type T. */
#define BEYOND(T) (2.0f * (GREATEST(T) / 2 + 1))

#define TO_INTEGER(D, S, x, saturate, mode) (!IS_FLOAT(S) ? (saturate ? SATURATE(D, x) : (D)x) : ({ \
    float whole = npu_whole(x, mode); \
    !saturate ? (D)whole : whole != whole ? (D)0 : whole <= LEAST(D) ? (D)LEAST(D) : \
        whole >= BEYOND(D) ? (D)GREATEST(D) : (D)whole; }))

#define TO_FLOAT(D, S, x, saturate, mode) ({ \
    D rounded = (float)x; \
    float nearest = rounded; \
    int error = IS_FLOAT(S) ? COMPARE(nearest, (float)x) : nearest >= BEYOND(S) ? 1 : \
        nearest < LEAST(S) ? -1 : COMPARE((S)nearest, x); \
    FROM_BITS(D, BITS_OF(D, rounded) + npu_correction(error, x < 0, mode)); })

/* Each takes the width first, which is empty for a scalar. */
#define ELEMENT(N, x) ELEMENT_##N(x)
#define ELEMENT_(x) x
#define ELEMENT_2(x) x[i]
#define ELEMENT_3(x) x[i]
#define ELEMENT_4(x) x[i]
#define ELEMENT_8(x) x[i]
#define ELEMENT_16(x) x[i]
#define COUNT(N) (N + 0 ? N + 0 : 1)

#define CONVERSION(S, TO, D, name, N, saturate, mode) \
    BUILTIN D##N name(S##N x) \
    { \
        D##N r; \
        EACH(COUNT(N)) { S one = ELEMENT(N, x); ELEMENT(N, r) = TO(D, S, one, saturate, mode); } \
        return r; \
    }

#define FAMILY_convert_char(...) NUMBERS(CONVERSION, TO_INTEGER, char, __VA_ARGS__)
#define FAMILY_convert_uchar(...) NUMBERS(CONVERSION, TO_INTEGER, uchar, __VA_ARGS__)
#define FAMILY_convert_short(...) NUMBERS(CONVERSION, TO_INTEGER, short, __VA_ARGS__)
#define FAMILY_convert_ushort(...) NUMBERS(CONVERSION, TO_INTEGER, ushort, __VA_ARGS__)
#define FAMILY_convert_int(...) NUMBERS(CONVERSION, TO_INTEGER, int, __VA_ARGS__)
#define FAMILY_convert_uint(...) NUMBERS(CONVERSION, TO_INTEGER, uint, __VA_ARGS__)
#define FAMILY_convert_long(...) NUMBERS(CONVERSION, TO_INTEGER, long, __VA_ARGS__)
#define FAMILY_convert_ulong(...) NUMBERS(CONVERSION, TO_INTEGER, ulong, __VA_ARGS__)
#define FAMILY_convert_half(...) NUMBERS(CONVERSION, TO_FLOAT, half, __VA_ARGS__)
#define FAMILY_convert_float(...) NUMBERS(CONVERSION, TO_FLOAT, float, __VA_ARGS__)
