#include "sim/lockstep/sort.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* A radix sort, which skips the digits that do not vary. */
uint32_t *npu_sort_words(uint32_t *items, uint32_t *spare, uint32_t count)
{
    uint32_t varying = 0;
    for (uint32_t i = 1; i < count; i++)
        varying |= items[i] ^ items[0];
    for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
        if (!(varying >> shift & (DIGITS - 1)))
            continue;
        uint32_t starts[DIGITS + 1] = {0};
        for (uint32_t i = 0; i < count; i++)
            starts[(items[i] >> shift & (DIGITS - 1)) + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < count; i++)
            spare[starts[items[i] >> shift & (DIGITS - 1)]++] = items[i];
        uint32_t *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}
