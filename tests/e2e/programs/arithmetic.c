/* Prints the results of the run-time library's work on seeded values. The host builds this too,
 * with its own hardware and C library, and must print the same. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static uint64_t state = 88172645463325252ULL;

static uint64_t next(void)
{
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static uint64_t integer(void)
{
    uint64_t value = next();
    value >>= next() % 64;
    return next() % 2 ? value : -value;
}

/* Often with few bits set, and near the ends of the exponent's range or near 1. */
static double real(void)
{
    static const uint64_t exponents[] = {0,    1,    2,    896,  897,  1020, 1023,
                                         1023, 1024, 1054, 1076, 1150, 2046, 2047};
    uint64_t fraction = integer() >> 12;
    fraction <<= next() % 2 * 40;
    uint64_t exponent = next() % 4 ? exponents[next() % 14] : next() % 2048;
    uint64_t bits = (next() & 1) << 63 | exponent << 52 | (next() % 8 ? fraction << 12 >> 12 : 0);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Hosts differ in the bits of a NaN. */
static void show(double value)
{
    unsigned long long bits = 0;
    if (value == value)
        memcpy(&bits, &value, sizeof bits);
    printf(value == value ? "%llx " : "nan%llx ", bits);
}

static void compute(void)
{
    volatile double a = real();
    volatile double b = real();
    volatile int64_t i = (int64_t)integer();
    volatile int64_t j = (int64_t)integer();
    volatile float narrow = (float)a;
    const double results[] = {a + b,
                              a - b,
                              a * b,
                              a / b,
                              narrow,
                              (double)i,
                              (double)(uint64_t)i,
                              (float)i,
                              (float)(uint64_t)i,
                              (int32_t)i,
                              (uint32_t)i};
    for (size_t k = 0; k < sizeof results / sizeof *results; k++)
        show(results[k]);
    printf("%d%d%d%d%d%d ", a<b, a <= b, a == b, a != b, a >= b, a> b);
    if (a > -2e9 && a < 2e9)
        printf("%d %u ", (int)a, (unsigned)(a + 2e9));
    if (a > -9e18 && a < 9e18)
        printf("%lld %llu %lld ", (long long)a, (unsigned long long)(a + 9e18), (long long)narrow);
    if (j != 0 && j != -1)
        printf("%lld %lld %llu %llu", (long long)i / j, (long long)i % j,
               (unsigned long long)i / (uint64_t)j, (unsigned long long)i % (uint64_t)j);
    putchar('\n');
}

static void print(void)
{
    double x = next() % 2 ? real() : (double)(int32_t)integer() / 8;
    int n = (int)integer();
    int places = (int)(next() % 20);
    x = x == x ? x : 0.5;
    printf("%f|%.*e|%.*g|%+012.2f|%-10.0f|%#.0E|% G|", x, places, x, places, x, x, x, x, x);
    printf("%d|%+5i|%-8u|%#x|%#o|%08X|%.*d|%hhd|%hu|%*c|%.2s%%\n", n, n, n, n, n, n, places, n, n,
           n, places - 9, 'c', "text");
}

int main(void)
{
    for (int i = 0; i < 1500; i++)
        compute();
    for (int i = 0; i < 150; i++)
        print();
    char text[12] = "abcdefghijk";
    volatile size_t size = 7;
    memmove(text + 1, text, size);
    memmove(text, text + 2, size);
    memset(text + 9, '-', size - 6);
    int length = snprintf(text + size, 12 - size, "%zu%s", size * 1000, "cut");
    printf("%s %d %d\n", text, length, memcmp(text, "bcdefz", size - 1) < 0);
    return 0;
}
