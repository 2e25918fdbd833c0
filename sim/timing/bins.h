/* Activity over time, in a fixed number of bins that widen as a run grows. */
#ifndef NPU_SIM_TIMING_BINS_H
#define NPU_SIM_TIMING_BINS_H

#include "hw/profile.h"

enum { NPU_BINS = 256 };

/* A zeroed one is empty. */
typedef struct {
    int width_bits; /* a bin has 1 << width_bits cycles */
    size_t used;    /* the others are empty */
    npu_activity bin[NPU_BINS];
} npu_bins;

/* Widens the bins until they cover cycles [0, end). */
void npu_bins_cover(npu_bins *bins, int64_t end);

/* The bin of a cycle, until the next call of any function here. */
static inline npu_activity *npu_bin_at(npu_bins *bins, int64_t cycle)
{
    if (cycle >> bins->width_bits >= NPU_BINS)
        npu_bins_cover(bins, cycle + 1);
    size_t index = (size_t)(cycle >> bins->width_bits);
    bins->used = index < bins->used ? bins->used : index + 1;
    return &bins->bin[index];
}

void npu_bins_spread_widely(npu_bins *bins, int64_t start, int64_t end, npu_counter counter,
                            uint64_t count);

/* Shares the count evenly over cycles [start, end), which are at least one. None of it is lost, and
 * no bin's share depends on when the bins widen. */
static inline void npu_bins_spread(npu_bins *bins, int64_t start, int64_t end, npu_counter counter,
                                   uint64_t count)
{
    size_t last = (size_t)((end - 1) >> bins->width_bits);
    if (last < bins->used && (size_t)(start >> bins->width_bits) == last)
        bins->bin[last].count[counter] += count;
    else
        npu_bins_spread_widely(bins, start, end, counter, count);
}

#endif
