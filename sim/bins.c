#include "sim/bins.h"

#include "base/math.h"

void npu_bins_cover(npu_bins *bins, int64_t end)
{
    for (; end > (int64_t)NPU_BINS << bins->width_bits; bins->width_bits++) {
        for (size_t i = 0; i < NPU_BINS / 2; i++)
            for (int c = 0; c < NPU_COUNTERS; c++)
                bins->bin[i].count[c] = bins->bin[2 * i].count[c] + bins->bin[2 * i + 1].count[c];
        memset(bins->bin + NPU_BINS / 2, 0, sizeof bins->bin / 2);
    }
}

static void spread_count(npu_bins *bins, int64_t start, int64_t end, int counter, uint64_t count)
{
    int64_t last = (end - 1) >> bins->width_bits;
    uint64_t given = 0;
    for (int64_t i = start >> bins->width_bits; i < last; i++) {
        uint64_t elapsed = (uint64_t)(((i + 1) << bins->width_bits) - start);
        uint64_t due = (uint64_t)((unsigned __int128)count * elapsed / (uint64_t)(end - start));
        bins->bin[i].count[counter] += due - given;
        given = due;
    }
    bins->bin[last].count[counter] += count - given;
}

void npu_bins_spread(npu_bins *bins, int64_t start, int64_t end, const npu_activity *activity)
{
    npu_bins_cover(bins, end);
    for (int c = 0; c < NPU_COUNTERS; c++)
        if (activity->count[c])
            spread_count(bins, start, end, c, activity->count[c]);
}
