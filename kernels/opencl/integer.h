/* The integer functions. */

/* x must be a long or a ulong, or narrower. */
#define SATURATE(T, x) \
    ((x) < 0 ? ((long)(x) < LEAST(T) ? (T)LEAST(T) : (T)(x)) : (ulong)(x) > GREATEST(T) ? (T)GREATEST(T) : (T)(x))
/* Holds a product of two Ts of up to 32 bits, and a third added to it. */
#define WIDE(T) __typeof__(__builtin_choose_expr(IS_SIGNED(T), 0l, 0ul))

#define ABS(T, name) DEFINE_1(UNSIGNED(T), name, T, x < 0 ? -(UNSIGNED(T))x : x)
#define ABS_DIFF(T, name) DEFINE_2(UNSIGNED(T), name, T, T, x < y ? (UNSIGNED(T))y - x : (UNSIGNED(T))x - y)
#define BUILTIN_abs INTEGERS(ABS, abs)
#define BUILTIN_abs_diff INTEGERS(ABS_DIFF, abs_diff)

#define SATURATING(T, name, overflows, downward) \
    BINARY(T, name, ({ T r; overflows(x, y, &r) ? (downward ? (T)LEAST(T) : (T)GREATEST(T)) : r; }))
#define BUILTIN_add_sat INTEGERS(SATURATING, add_sat, __builtin_add_overflow, y < 0)
#define BUILTIN_sub_sat INTEGERS(SATURATING, sub_sat, __builtin_sub_overflow, y > 0)
#define BUILTIN_hadd INTEGERS(BINARY, hadd, (x >> 1) + (y >> 1) + (x & y & 1))
#define BUILTIN_rhadd INTEGERS(BINARY, rhadd, (x >> 1) + (y >> 1) + ((x | y) & 1))

#define CLZ(T, name) UNARY(T, name, x ? __builtin_clzl(BITS_OF(T, x)) - (64 - BITS(T)) : BITS(T))
#define POPCOUNT(T, name) UNARY(T, name, __builtin_popcount(BITS_OF(T, x)) + __builtin_popcount((ulong)BITS_OF(T, x) >> 32))
#define ROTATE(T, name) \
    BINARY(T, name, BITS_OF(T, x) << (y & (BITS(T) - 1)) | BITS_OF(T, x) >> (-BITS_OF(T, y) & (BITS(T) - 1)))
#define BUILTIN_clz INTEGERS(CLZ, clz)
#define BUILTIN_popcount INTEGERS(POPCOUNT, popcount)
#define BUILTIN_rotate INTEGERS(ROTATE, rotate)

#define HIGH_PRODUCT(T, name) HELPER T name(T x, T y) { return (WIDE(T))x * y >> BITS(T); }
NARROW(HIGH_PRODUCT, npu_mul_hi)

HELPER ulong npu_mul_hi(ulong x, ulong y)
{
    ulong x0 = (uint)x, x1 = x >> 32, y0 = (uint)y, y1 = y >> 32;
    ulong middle = x1 * y0 + (x0 * y0 >> 32);
    return x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint)middle) >> 32);
}

HELPER long npu_mul_hi(long x, long y)
{
    return npu_mul_hi((ulong)x, (ulong)y) - (x < 0 ? y : 0) - (y < 0 ? x : 0);
}

/* The exact result has two words. It fits if the high one only extends the low one. */
#define MAD_SAT(T, name) TERNARY(T, name, ({ \
    UNSIGNED(T) low = (ulong)x * y + z; \
    T high = (UNSIGNED(T))npu_mul_hi(x, y) + (low < BITS_OF(T, z)) - (z < 0); \
    high == ((T)low < 0 ? (T)-1 : 0) ? (T)low : high < 0 ? (T)LEAST(T) : (T)GREATEST(T); }))
#define BUILTIN_mul_hi INTEGERS(BINARY, mul_hi, npu_mul_hi(x, y))
#define BUILTIN_mad_hi INTEGERS(TERNARY, mad_hi, (ulong)npu_mul_hi(x, y) + z)
#define BUILTIN_mad_sat INTEGERS(MAD_SAT, mad_sat)
#define BUILTIN_mul24 WORDS(BINARY, mul24, (uint)x * y)
#define BUILTIN_mad24 WORDS(TERNARY, mad24, (uint)x * y + z)

#define UPSAMPLE(R, T) DEFINE_2(R, upsample, T, UNSIGNED(T), (ulong)x << BITS(T) | y)
#define BUILTIN_upsample \
    UPSAMPLE(short, char) UPSAMPLE(ushort, uchar) UPSAMPLE(int, short) UPSAMPLE(uint, ushort) \
    UPSAMPLE(long, int) UPSAMPLE(ulong, uint)
