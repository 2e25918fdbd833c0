#include "sim/timing/ledger.h"

#include <stdlib.h>

#include "base/math.h"

bool npu_ledger_init(npu_ledger *ledger, size_t region_count, npu_bins *bins)
{
    *ledger =
        (npu_ledger){.region_count = region_count, .bins = bins, .open_end = bins ? 0 : INT64_MAX};
    ledger->current = ledger->regions = calloc(region_count, sizeof *ledger->regions);
    if (!ledger->regions || !bins)
        return ledger->regions != NULL;
    for (int unit = 0; unit < NPU_UNITS; unit++)
        if (!npu_spans_init(&ledger->spans[unit], (npu_unit)unit, region_count))
            return false;
    return true;
}

void npu_ledger_free(npu_ledger *ledger)
{
    for (int unit = 0; unit < NPU_UNITS; unit++)
        npu_spans_free(&ledger->spans[unit]);
    free(ledger->regions);
}

static void settle(npu_ledger *ledger)
{
    npu_add_activity(&ledger->current->activity, &ledger->open);
    if (ledger->bins)
        npu_add_activity(npu_bin_at(ledger->bins, ledger->open_start), &ledger->open);
    npu_clear_activity(&ledger->open);
}

void npu_ledger_reopen(npu_ledger *ledger, int64_t cycle)
{
    settle(ledger);
    npu_bins_cover(ledger->bins, cycle + 1);
    int64_t width = (int64_t)1 << ledger->bins->width_bits;
    ledger->open_start = cycle & -width;
    ledger->open_end = ledger->open_start + width;
}

static inline void book_spread(npu_ledger *ledger, uint32_t region, int64_t start, int64_t end,
                               npu_counter counter, uint64_t count)
{
    ledger->regions[region].activity.count[counter] += count;
    if (ledger->bins && count)
        npu_bins_spread(ledger->bins, start, end, counter, count);
}

static __attribute__((noinline)) void book_long_array(npu_ledger *ledger, int64_t start,
                                                      int64_t end, const npu_event *event,
                                                      int64_t steps)
{
    npu_activity activity;
    npu_clear_activity(&activity);
    npu_count_array(&activity, event, steps);
    npu_add_activity(&ledger->current->activity, &activity);
    for (npu_counter counter = 0; ledger->bins && counter < NPU_COUNTERS; counter++)
        if (activity.count[counter])
            npu_bins_spread(ledger->bins, start, end, counter, activity.count[counter]);
}

void npu_book_array(npu_ledger *ledger, int64_t start, int64_t end, const npu_event *event,
                    int64_t steps)
{
    if (start >= ledger->open_start && end <= ledger->open_end)
        npu_count_array(&ledger->open, event, steps);
    else
        book_long_array(ledger, start, end, event, steps);
    npu_unit unit = event->kind == NPU_EVENT_MAC ? NPU_UNIT_MAC : NPU_UNIT_ALU;
    if (ledger->bins)
        npu_spans_add(&ledger->spans[unit], start, end, ledger->region);
}

void npu_book_flow(npu_ledger *ledger, uint32_t region, int64_t start, int64_t end,
                   const npu_work *work)
{
    book_spread(ledger, region, start, end, NPU_COUNT_LRM_BYTES, work->lrm_bytes);
    book_spread(ledger, region, start, end, NPU_COUNT_OCM_BYTES, work->ocm_bytes);
    if (ledger->bins)
        npu_spans_add(&ledger->spans[NPU_UNIT_FLOW], start, end, region);
}

void npu_book_dma(npu_ledger *ledger, const npu_dma_entry *entry)
{
    uint32_t region = entry->region;
    int64_t start = entry->first_data, end = entry->end;
    book_spread(ledger, region, start, end,
                entry->store ? NPU_COUNT_EXT_WR_BYTES : NPU_COUNT_EXT_RD_BYTES, entry->bytes);
    book_spread(ledger, region, start, end, NPU_COUNT_DRAM_REQUESTS, entry->dram_requests);
    book_spread(ledger, region, start, end, NPU_COUNT_DRAM_ACTIVATES, entry->dram_activates);
    npu_unit unit = entry->store ? NPU_UNIT_DMA_STORE : NPU_UNIT_DMA_LOAD;
    if (ledger->bins && entry->bytes)
        npu_spans_add(&ledger->spans[unit], entry->start, end, region);
}

npu_region_time npu_ledger_current(const npu_ledger *ledger)
{
    npu_region_time time = {.region = ledger->region};
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        time.cycles += ledger->current->cycles[cause];
    return time;
}

npu_region_time npu_ledger_longest(const npu_ledger *ledger)
{
    npu_region_time current = npu_ledger_current(ledger);
    return current.cycles > ledger->longest_left.cycles ? current : ledger->longest_left;
}

void npu_ledger_enter(npu_ledger *ledger, uint32_t region)
{
    ledger->longest_left = npu_ledger_longest(ledger);
    settle(ledger);
    if (ledger->bins)
        npu_spans_add(&ledger->spans[NPU_UNIT_REGION], ledger->region_start, ledger->charged,
                      ledger->region);
    ledger->region = region;
    ledger->region_start = ledger->charged;
    ledger->current = &ledger->regions[region];
}

static void append_spans(npu_profile *profile, const npu_span_list *list, size_t core)
{
    for (size_t i = 0; i < list->count; i++) {
        npu_span *span = &profile->spans[profile->span_count++];
        *span = list->items[i];
        span->core = (uint8_t)core;
    }
}

static bool copy_spans(npu_ledger *const *ledgers, npu_profile *profile, npu_arena *arena)
{
    size_t count = 0;
    for (size_t core = 0; core < profile->core_count; core++)
        for (int unit = 0; unit < NPU_UNITS; unit++)
            count += ledgers[core]->spans[unit].count;
    profile->spans = npu_arena_alloc(arena, count, sizeof *profile->spans);
    for (size_t core = 0; profile->spans && core < profile->core_count; core++)
        for (int unit = 0; unit < NPU_UNITS; unit++)
            append_spans(profile, &ledgers[core]->spans[unit], core);
    return profile->spans != NULL;
}

static bool copy_bins(npu_bins *bins, npu_profile *profile, npu_arena *arena)
{
    npu_bins_cover(bins, (int64_t)profile->cycles);
    int64_t width = (int64_t)1 << bins->width_bits;
    profile->bin_cycles = (uint64_t)width;
    profile->bin_count = (size_t)npu_ceil_div((int64_t)profile->cycles, width);
    profile->bins = npu_arena_alloc(arena, profile->bin_count, sizeof *profile->bins);
    if (profile->bins)
        memcpy(profile->bins, bins->bin, profile->bin_count * sizeof *profile->bins);
    return profile->bins != NULL;
}

bool npu_ledgers_close(npu_ledger *const *ledgers, size_t count, npu_profile *profile,
                       npu_arena *arena)
{
    int64_t cycles = 0;
    for (size_t core = 0; core < count; core++)
        cycles = npu_max(cycles, ledgers[core]->charged);
    size_t region_count = ledgers[0]->region_count;
    *profile = (npu_profile){
        .cycles = (uint64_t)cycles,
        .core_count = count,
        .region_count = region_count,
        .regions = npu_arena_alloc(arena, count * region_count, sizeof *profile->regions)};
    if (!profile->regions)
        return false;
    for (size_t core = 0; core < count; core++) {
        npu_ledger *ledger = ledgers[core];
        npu_charge(ledger, cycles, NPU_CAUSE_SYNC);
        npu_ledger_enter(ledger, ledger->region);
        memcpy(profile->regions + core * region_count, ledger->regions,
               region_count * sizeof *ledger->regions);
    }
    npu_bins *bins = ledgers[0]->bins;
    return !bins || (copy_spans(ledgers, profile, arena) && copy_bins(bins, profile, arena));
}
