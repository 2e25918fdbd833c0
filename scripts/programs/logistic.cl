/* A compute-bound kernel in floating point. */
enum { ITEMS = 4096, ROUNDS = 10000 };

/* Iterates the logistic map, and gives the sum of its orbit. */
static unsigned compute(unsigned item)
{
    float rate = 3.5f + (float)item / (2 * ITEMS), x = 0.3f, sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        x = rate * x * (1 - x);
        sum += x;
    }
    return (unsigned)(sum * 64);
}

#include "sum_items.h"
