/* Seeded choices for property tests. */
#ifndef NPU_TESTS_RANDOM_H
#define NPU_TESTS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* From 0 to `limit` - 1. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*seed ^ *seed >> 31) * 0xBF58476D1CE4E5B9U;
    return (uint32_t)((mixed >> 32) * limit >> 32);
}

static inline bool one_in(uint64_t *seed, uint32_t n)
{
    return random_below(seed, n) == 0;
}

#endif
