/* Double precision, and conversions of 64-bit integers, which clang calls for. They round to the
 * nearest even and set no flags. A double travels in integer registers, so it is a uint64_t here.
 */
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int fraction_bits, exponent_bits;
} format;

static const format DOUBLE = {52, 11}, SINGLE = {23, 8}, HALF = {10, 5};

typedef enum { ZERO, FINITE, INFINITE, NOT_A_NUMBER } category;

/* A finite one is significand * 2^exponent. Bit 0 is also set if any bit below it was lost. */
typedef struct {
    category kind;
    bool negative;
    int exponent;
    uint64_t significand;
} number;

/* An unpacked significand's top bit, which leaves room for a carry. */
enum { TOP = 62 };

static uint64_t shift_sticky(uint64_t value, int distance)
{
    if (distance > 63)
        return value != 0;
    return value >> distance | (value >> distance << distance != value);
}

static number finite(bool negative, int exponent, uint64_t significand)
{
    if (significand == 0)
        return (number){ZERO, negative, 0, 0};
    int excess = 63 - __builtin_clzll(significand) - TOP;
    return (number){FINITE, negative, exponent + excess,
                    excess > 0 ? shift_sticky(significand, excess) : significand << -excess};
}

static number unpack(uint64_t bits, format f)
{
    int largest = (1 << f.exponent_bits) - 1, biased = (int)(bits >> f.fraction_bits) & largest;
    uint64_t hidden = 1ULL << f.fraction_bits, fraction = bits & (hidden - 1);
    bool negative = bits >> (f.fraction_bits + f.exponent_bits) & 1;
    if (biased == largest)
        return (number){fraction ? NOT_A_NUMBER : INFINITE, negative, 0, 0};
    return finite(negative, (biased ? biased : 1) - largest / 2 - f.fraction_bits,
                  biased ? hidden | fraction : fraction);
}

static uint64_t pack(number x, format f)
{
    int largest = (1 << f.exponent_bits) - 1, biased = x.exponent + TOP + largest / 2;
    uint64_t sign = (uint64_t)x.negative << (f.fraction_bits + f.exponent_bits);
    uint64_t infinity = (uint64_t)largest << f.fraction_bits;
    if (x.kind == NOT_A_NUMBER)
        return infinity | 1ULL << (f.fraction_bits - 1);
    if (x.kind == ZERO)
        return sign;
    if (x.kind == INFINITE || biased >= largest)
        return sign | infinity;
    int below_normal = biased < 1 ? 1 - biased : 0;
    uint64_t quarters = shift_sticky(x.significand, TOP - f.fraction_bits - 2 + below_normal);
    uint64_t rounded = (quarters + 1 + (quarters >> 2 & 1)) >> 2;
    /* The hidden bit, and any carry from rounding, add to the exponent. */
    return sign | (((uint64_t)(biased + below_normal - 1) << f.fraction_bits) + rounded);
}

static number special(category kind, bool negative)
{
    return (number){kind, negative, 0, 0};
}

static number add(number a, number b)
{
    bool subtracts = a.negative != b.negative;
    if (a.kind == b.kind && a.kind != FINITE && subtracts)
        return special(a.kind == ZERO ? ZERO : NOT_A_NUMBER, false);
    if (a.kind != FINITE || b.kind != FINITE)
        return a.kind > b.kind ? a : b;
    if (a.exponent < b.exponent || (a.exponent == b.exponent && a.significand < b.significand)) {
        number larger = b;
        b = a;
        a = larger;
    }
    uint64_t lesser = shift_sticky(b.significand, a.exponent - b.exponent);
    uint64_t sum = subtracts ? a.significand - lesser : a.significand + lesser;
    return finite(a.negative && sum, a.exponent, sum);
}

static number multiply(number a, number b)
{
    bool negative = a.negative != b.negative;
    category most = a.kind > b.kind ? a.kind : b.kind;
    if (a.kind == ZERO || b.kind == ZERO)
        return special(most > FINITE ? NOT_A_NUMBER : ZERO, negative);
    if (most != FINITE)
        return special(most, negative);
    uint64_t a_high = a.significand >> 32, a_low = (uint32_t)a.significand;
    uint64_t b_high = b.significand >> 32, b_low = (uint32_t)b.significand;
    uint64_t low = a_low * b_low, middle = a_high * b_low + a_low * b_high + (low >> 32);
    uint64_t high = a_high * b_high + (middle >> 32);
    return finite(negative, a.exponent + b.exponent + 64, high | ((uint32_t)(middle | low) != 0));
}

static number divide(number a, number b)
{
    enum { QUOTIENT_BITS = 57 };
    bool negative = a.negative != b.negative;
    if (a.kind == NOT_A_NUMBER || b.kind == NOT_A_NUMBER || (a.kind == b.kind && a.kind != FINITE))
        return special(NOT_A_NUMBER, false);
    if (a.kind != b.kind)
        return special(a.kind > b.kind ? INFINITE : ZERO, negative);
    uint64_t quotient = 0, rest = a.significand;
    for (int i = 0; i < QUOTIENT_BITS; i++) {
        bool fits = rest >= b.significand;
        quotient = quotient << 1 | fits;
        rest = (fits ? rest - b.significand : rest) << 1;
    }
    return finite(negative, a.exponent - b.exponent - (QUOTIENT_BITS - 1), quotient | (rest != 0));
}

#define SIGN (1ULL << 63)
#define ARITHMETIC(name, operation, right)                                                         \
    uint64_t name(uint64_t a, uint64_t b)                                                          \
    {                                                                                              \
        return pack(operation(unpack(a, DOUBLE), unpack(right, DOUBLE)), DOUBLE);                  \
    }
ARITHMETIC(__adddf3, add, b)
ARITHMETIC(__subdf3, add, b ^ SIGN)
ARITHMETIC(__muldf3, multiply, b)
ARITHMETIC(__divdf3, divide, b)

int __unorddf2(uint64_t a, uint64_t b)
{
    const uint64_t infinity = 0x7ffULL << 52;
    return (a & ~SIGN) > infinity || (b & ~SIGN) > infinity;
}

static int compare(uint64_t a, uint64_t b, int if_unordered)
{
    int64_t left = a & SIGN ? -(int64_t)(a & ~SIGN) : (int64_t)a;
    int64_t right = b & SIGN ? -(int64_t)(b & ~SIGN) : (int64_t)b;
    return __unorddf2(a, b) ? if_unordered : (left > right) - (left < right);
}

#define COMPARISON(name, if_unordered)                                                             \
    int name(uint64_t a, uint64_t b)                                                               \
    {                                                                                              \
        return compare(a, b, if_unordered);                                                        \
    }
COMPARISON(__eqdf2, 1)
COMPARISON(__nedf2, 1)
COMPARISON(__ltdf2, 1)
COMPARISON(__ledf2, 1)
COMPARISON(__gtdf2, -1)
COMPARISON(__gedf2, -1)

/* Toward zero. Like the instructions, it saturates, and NaN gives the highest value. */
static uint64_t to_integer(number x, uint64_t lowest_magnitude, uint64_t highest)
{
    bool negative = x.negative && x.kind != NOT_A_NUMBER;
    uint64_t limit = negative ? lowest_magnitude : highest, magnitude = limit;
    if (x.kind <= FINITE && x.exponent <= 0)
        magnitude = x.exponent < -TOP ? 0 : x.significand >> -x.exponent;
    else if (x.kind == FINITE && x.exponent == 1)
        magnitude = x.significand << 1;
    magnitude = magnitude < limit ? magnitude : limit;
    return negative ? -magnitude : magnitude;
}

static number from_signed(int64_t value)
{
    return finite(value < 0, 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The three ways to hold a format's bits. */
typedef union {
    uint64_t bits, as_DOUBLE;
    float as_SINGLE;
    _Float16 as_HALF;
} holder;

#define FROM(name, result, type, f, ...)                                                           \
    result name(type x)                                                                            \
    {                                                                                              \
        holder held = {0};                                                                         \
        held.as_##f = x;                                                                           \
        return (result)to_integer(unpack(held.bits, f), __VA_ARGS__);                              \
    }
FROM(__fixdfsi, int32_t, uint64_t, DOUBLE, 1U << 31, INT32_MAX)
FROM(__fixunsdfsi, uint32_t, uint64_t, DOUBLE, 0, UINT32_MAX)
FROM(__fixdfdi, int64_t, uint64_t, DOUBLE, SIGN, INT64_MAX)
FROM(__fixunsdfdi, uint64_t, uint64_t, DOUBLE, 0, UINT64_MAX)
FROM(__fixsfdi, int64_t, float, SINGLE, SIGN, INT64_MAX)
FROM(__fixunssfdi, uint64_t, float, SINGLE, 0, UINT64_MAX)
FROM(__fixhfdi, int64_t, _Float16, HALF, SIGN, INT64_MAX)
FROM(__fixunshfdi, uint64_t, _Float16, HALF, 0, UINT64_MAX)

#define TO(name, result, f, type, value)                                                           \
    result name(type x)                                                                            \
    {                                                                                              \
        return (holder){pack(value, f)}.as_##f;                                                    \
    }
TO(__floatsidf, uint64_t, DOUBLE, int32_t, from_signed(x))
TO(__floatunsidf, uint64_t, DOUBLE, uint32_t, from_signed(x))
TO(__floatdidf, uint64_t, DOUBLE, int64_t, from_signed(x))
TO(__floatundidf, uint64_t, DOUBLE, uint64_t, finite(false, 0, x))
TO(__floatdisf, float, SINGLE, int64_t, from_signed(x))
TO(__floatundisf, float, SINGLE, uint64_t, finite(false, 0, x))
TO(__floatdihf, _Float16, HALF, int64_t, from_signed(x))
TO(__floatundihf, _Float16, HALF, uint64_t, finite(false, 0, x))
TO(__extendsfdf2, uint64_t, DOUBLE, float, unpack((holder){.as_SINGLE = x}.bits, SINGLE))
TO(__extendhfdf2, uint64_t, DOUBLE, _Float16, unpack((holder){.as_HALF = x}.bits, HALF))
TO(__truncdfsf2, float, SINGLE, uint64_t, unpack(x, DOUBLE))
TO(__truncdfhf2, _Float16, HALF, uint64_t, unpack(x, DOUBLE))
