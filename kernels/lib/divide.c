/* The 64-bit integer operations that clang calls for. */
#include <stdint.h>

/* Division by zero gives what the 32-bit instructions give. */
static uint64_t divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder)
{
    *remainder = dividend;
    if (divisor == 0)
        return UINT64_MAX;
    if (divisor > dividend)
        return 0;
    if (dividend <= UINT32_MAX) {
        *remainder = (uint32_t)dividend % (uint32_t)divisor;
        return (uint32_t)dividend / (uint32_t)divisor;
    }
    int shift = __builtin_clzll(divisor) - __builtin_clzll(dividend);
    uint64_t quotient = 0;
    for (divisor <<= shift; shift >= 0; shift--, divisor >>= 1) {
        quotient = quotient << 1 | (dividend >= divisor);
        dividend -= dividend >= divisor ? divisor : 0;
    }
    *remainder = dividend;
    return quotient;
}

static uint64_t negated_if(int negate, uint64_t value)
{
    return negate ? -value : value;
}

uint64_t __udivdi3(uint64_t a, uint64_t b)
{
    uint64_t remainder;
    return divide(a, b, &remainder);
}

uint64_t __umoddi3(uint64_t a, uint64_t b)
{
    uint64_t remainder;
    divide(a, b, &remainder);
    return remainder;
}

int64_t __divdi3(int64_t a, int64_t b)
{
    return negated_if(b && (a ^ b) < 0, __udivdi3(negated_if(a < 0, a), negated_if(b < 0, b)));
}

int64_t __moddi3(int64_t a, int64_t b)
{
    return negated_if(a < 0, __umoddi3(negated_if(a < 0, a), negated_if(b < 0, b)));
}

/* Only code built with -Oz calls these; here clang expands them. */
uint64_t __ashldi3(uint64_t a, int shift)
{
    return a << shift;
}

uint64_t __lshrdi3(uint64_t a, int shift)
{
    return a >> shift;
}

int64_t __ashrdi3(int64_t a, int shift)
{
    return a >> shift;
}
