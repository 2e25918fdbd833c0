/* A compute-bound kernel in integers. */
enum { ITEMS = 4096, ROUNDS = 40000 };

/* A random walk. Work-items leave the loop at different times. */
static unsigned compute(unsigned item)
{
    unsigned state = item + 1, sum = 0;
    for (unsigned round = item % 1024; round < ROUNDS; round++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        sum += state * round >> 7;
    }
    return sum;
}

#include "sum_items.h"
