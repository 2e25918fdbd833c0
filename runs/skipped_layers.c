#include "runs/skipped_layers.h"

#include "base/math.h"
#include "power/power.h"
#include "sim/timing/bins.h"

typedef struct {
    npu_profile *profile;
    uint32_t periods, regions;
    uint32_t sample, first_skipped; /* regions */
    uint64_t sample_start, cycles;  /* of that period */
    uint64_t gap;                   /* the cycle at which the skipped ones start */
    npu_activity activity;          /* of them all */
} filling;

static uint64_t cycles_in(const npu_profile *profile, size_t core, uint32_t first, uint32_t count)
{
    const npu_region_profile *regions = profile->regions + core * profile->region_count + first;
    uint64_t cycles = 0;
    for (uint32_t i = 0; i < count; i++)
        for (int cause = 0; cause < NPU_CAUSES; cause++)
            cycles += regions[i].cycles[cause];
    return cycles;
}

static uint64_t cycles_of_period(const filling *f, uint32_t first)
{
    int64_t most = 0;
    for (size_t core = 0; core < f->profile->core_count; core++)
        most = npu_max(most, (int64_t)cycles_in(f->profile, core, first, f->regions));
    return (uint64_t)most;
}

static uint32_t median_period(const filling *f)
{
    _Static_assert(NPU_IR_SAMPLED_PERIODS == 3, "it finds the median of three");
    uint32_t c = f->first_skipped - f->regions, b = c - f->regions, a = b - f->regions;
    uint64_t x = cycles_of_period(f, a), y = cycles_of_period(f, b), z = cycles_of_period(f, c);
    return (x < y) == (y < z) ? b : (x < y) == (x < z) ? c : a;
}

/* A core whose period is shorter waits for the others. */
static void copy_regions(filling *f, size_t core)
{
    npu_region_profile *regions = f->profile->regions + core * f->profile->region_count;
    uint64_t wait = f->cycles - cycles_in(f->profile, core, f->sample, f->regions);
    for (uint32_t i = 0; i < f->periods * f->regions; i++) {
        npu_region_profile *copy = &regions[f->first_skipped + i];
        *copy = regions[f->sample + i % f->regions];
        copy->cycles[NPU_CAUSE_SYNC] += (i + 1) % f->regions ? 0 : wait;
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            f->activity.count[counter] += copy->activity.count[counter];
    }
}

static uint64_t share_of(uint64_t count, uint64_t part, uint64_t whole)
{
    return part == whole ? count : (uint64_t)((double)count * (double)part / (double)whole);
}

static void spread(npu_bins *bins, uint64_t start, uint64_t cycles, int counter, uint64_t count)
{
    if (cycles && count)
        npu_bins_spread(bins, (int64_t)start, (int64_t)(start + cycles), counter, count);
}

static void widen_bins(npu_scope *scope, const filling *f)
{
    npu_profile *profile = f->profile;
    npu_bins *bins = NPU_NEW(scope, npu_bins, 1);
    uint64_t added = f->periods * f->cycles;
    npu_bins_cover(bins, (int64_t)(profile->cycles + added));
    for (int counter = 0; counter < NPU_COUNTERS; counter++) {
        spread(bins, f->gap, added, counter, f->activity.count[counter]);
        for (size_t i = 0; i < profile->bin_count; i++) {
            uint64_t start = i * profile->bin_cycles, cycles = npu_bin_cycles(profile, i);
            uint64_t before = f->gap > start ? f->gap - start : 0;
            before = before < cycles ? before : cycles;
            uint64_t count = profile->bins[i].count[counter],
                     early = share_of(count, before, cycles);
            spread(bins, start, before, counter, early);
            spread(bins, start + before + added, cycles - before, counter, count - early);
        }
    }
    profile->cycles += added;
    profile->bins = bins->bin;
    profile->bin_cycles = 1ULL << bins->width_bits;
    profile->bin_count =
        (size_t)npu_ceil_div((int64_t)profile->cycles, (int64_t)profile->bin_cycles);
}

typedef NPU_VEC(npu_span) span_list;

/* Cycles [start, end) of one unit's spans, and how much later their copy is. */
typedef struct {
    uint64_t start, end, later_cycles;
    uint32_t later_regions;
} window;

static void copy_spans(npu_scope *scope, span_list *to, const filling *f, span_list lane, window w)
{
    uint32_t skipped = f->periods * f->regions;
    for (const npu_span *span = lane.items; span < NPU_END(lane); span++) {
        npu_span part = *span;
        part.start = span->start > w.start ? span->start : w.start;
        part.end = span->end < w.end ? span->end : w.end;
        if (part.start >= part.end)
            continue;
        part.busy = share_of(span->busy, part.end - part.start, span->end - span->start);
        part.start += w.later_cycles;
        part.end += w.later_cycles;
        part.region -= part.region >= f->first_skipped ? skipped : 0;
        part.region =
            (uint32_t)npu_min(part.region + w.later_regions, (int64_t)f->profile->region_count - 1);
        NPU_PUSH(scope, to, part);
    }
}

static void widen_spans(npu_scope *scope, const filling *f)
{
    span_list spans = {0};
    npu_span *end = f->profile->spans + f->profile->span_count;
    for (npu_span *at = f->profile->spans; at < end;) {
        span_list lane = {.items = at};
        for (; at < end && at->core == lane.items->core && at->unit == lane.items->unit; at++)
            lane.count++;
        copy_spans(scope, &spans, f, lane, (window){.end = f->gap});
        for (uint32_t i = 0; i < f->periods; i++)
            copy_spans(scope, &spans, f, lane,
                       (window){f->sample_start, f->sample_start + f->cycles,
                                f->gap - f->sample_start + i * f->cycles,
                                f->first_skipped - f->sample + i * f->regions});
        copy_spans(scope, &spans, f, lane,
                   (window){f->gap, UINT64_MAX, f->periods * f->cycles, f->periods * f->regions});
    }
    f->profile->spans = spans.items;
    f->profile->span_count = spans.count;
}

void npu_add_skipped_layers(npu_scope *scope, npu_profile *profile, npu_ir_skipped_layers skipped)
{
    if (!skipped.periods)
        return;
    filling f = {profile, (uint32_t)skipped.periods, (uint32_t)skipped.regions,
                 .first_skipped = (uint32_t)skipped.first_region};
    f.sample = median_period(&f);
    f.sample_start = cycles_in(profile, 0, 0, f.sample);
    f.cycles = cycles_of_period(&f, f.sample);
    f.gap = cycles_in(profile, 0, 0, f.first_skipped);
    for (size_t core = 0; core < profile->core_count; core++)
        copy_regions(&f, core);
    widen_spans(scope, &f);
    widen_bins(scope, &f);
}
