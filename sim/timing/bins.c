#include "sim/timing/bins.h"

#include "sim/timing/activity.h"

void npu_bins_cover(npu_bins *bins, int64_t end)
{
    int more = 0;
    while (end > (int64_t)NPU_BINS << (bins->width_bits + more))
        more++;
    if (!more)
        return;
    bins->width_bits += more;
    for (size_t i = 1; i < bins->used; i++) {
        npu_add_activity(&bins->bin[i >> more], &bins->bin[i]);
        npu_clear_activity(&bins->bin[i]);
    }
    bins->used = bins->used ? ((bins->used - 1) >> more) + 1 : 0;
}

/* A division of 128 bits is a slow call, and seldom needed. */
static uint64_t share(uint64_t count, uint64_t part, uint64_t whole)
{
    unsigned __int128 product = (unsigned __int128)count * part;
    return product >> 64 ? (uint64_t)(product / whole) : (uint64_t)product / whole;
}

void npu_bins_spread_widely(npu_bins *bins, int64_t start, int64_t end, npu_counter counter,
                            uint64_t count)
{
    npu_activity *last = npu_bin_at(bins, end - 1);
    uint64_t given = 0;
    for (int64_t i = start >> bins->width_bits; &bins->bin[i] < last; i++) {
        uint64_t elapsed = (uint64_t)(((i + 1) << bins->width_bits) - start);
        uint64_t due = share(count, elapsed, (uint64_t)(end - start));
        bins->bin[i].count[counter] += due - given;
        given = due;
    }
    last->count[counter] += count - given;
}
