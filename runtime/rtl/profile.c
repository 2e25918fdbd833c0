#include "runtime/rtl/profile.h"

#include "sim/timing/activity.h"

static uint64_t scaled(uint64_t value, uint64_t to, uint64_t from)
{
    return from ? (uint64_t)((unsigned __int128)value * to / from) : 0;
}

static void stretch_region(npu_region_profile *region, uint64_t cycles)
{
    uint64_t before = 0, left = cycles;
    npu_cause largest = NPU_CAUSE_STALL;
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++) {
        before += region->cycles[cause];
        largest = region->cycles[cause] > region->cycles[largest] ? cause : largest;
    }
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++) {
        region->cycles[cause] = scaled(region->cycles[cause], cycles, before);
        left -= region->cycles[cause];
    }
    region->cycles[largest] += left;
}

/* Bins keep their contents. They widen if they must, and any that start after the end join the
 * last. */
static void stretch_timeline(npu_profile *profile, uint64_t cycles)
{
    for (npu_span *span = profile->spans; span < profile->spans + profile->span_count; span++) {
        span->start = scaled(span->start, cycles, profile->cycles);
        span->end = scaled(span->end, cycles, profile->cycles);
        span->busy = scaled(span->busy, cycles, profile->cycles);
        span->busy = span->busy < span->end - span->start ? span->busy : span->end - span->start;
    }
    if (!profile->bin_count)
        return;
    if (profile->bin_count * profile->bin_cycles < cycles)
        profile->bin_cycles = (cycles - 1) / profile->bin_count + 1;
    for (; (profile->bin_count - 1) * profile->bin_cycles >= cycles; profile->bin_count--)
        npu_add_activity(&profile->bins[profile->bin_count - 2],
                         &profile->bins[profile->bin_count - 1]);
}

void npu_profile_stretch(npu_profile *profile, const uint64_t *region_cycles)
{
    uint64_t cycles = 0;
    for (size_t i = 0; i < profile->region_count; i++) {
        stretch_region(&profile->regions[i], region_cycles[i]);
        cycles += region_cycles[i];
    }
    stretch_timeline(profile, cycles);
    profile->cycles = cycles;
}
