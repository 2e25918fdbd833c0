#include "sim/ledger.h"

#include <stdlib.h>

#include "base/math.h"

bool npu_ledger_init(npu_ledger *ledger, size_t region_count, bool timeline)
{
    *ledger = (npu_ledger){.region_count = region_count};
    ledger->current = ledger->regions = calloc(region_count, sizeof *ledger->regions);
    if (!ledger->regions || !timeline)
        return ledger->regions != NULL;
    for (int unit = 0; unit < NPU_UNITS; unit++)
        if (!npu_spans_init(&ledger->spans[unit], (npu_unit)unit, region_count))
            return false;
    ledger->bins = calloc(1, sizeof *ledger->bins);
    return ledger->bins != NULL;
}

void npu_ledger_free(npu_ledger *ledger)
{
    for (int unit = 0; unit < NPU_UNITS; unit++)
        npu_spans_free(&ledger->spans[unit]);
    free(ledger->bins);
    free(ledger->regions);
}

void npu_book_array(npu_ledger *ledger, int64_t start, int64_t end, const npu_event *event,
                    int64_t steps)
{
    npu_count_array(&ledger->current->activity, event, steps);
    if (!ledger->bins)
        return;
    npu_unit unit = event->kind == NPU_EVENT_MAC ? NPU_UNIT_MAC : NPU_UNIT_ALU;
    npu_spans_add(&ledger->spans[unit], start, end, ledger->region);
    npu_activity *bin = npu_bin_around(ledger->bins, start, end);
    if (bin) {
        npu_count_array(bin, event, steps);
        return;
    }
    npu_activity activity = {0};
    npu_count_array(&activity, event, steps);
    npu_bins_spread(ledger->bins, start, end, &activity);
}

void npu_book_flow(npu_ledger *ledger, int64_t start, int64_t end, const npu_work *work)
{
    npu_count_memory(&ledger->current->activity, work);
    if (!ledger->bins)
        return;
    npu_spans_add(&ledger->spans[NPU_UNIT_FLOW], start, end, ledger->region);
    npu_activity activity = {0};
    npu_count_memory(&activity, work);
    npu_bins_spread(ledger->bins, start, end, &activity);
}

void npu_book_dma(npu_ledger *ledger, const npu_dma_entry *entry)
{
    uint32_t region = entry->region ? entry->region : ledger->region;
    npu_counter counter = entry->store ? NPU_COUNT_EXT_WR_BYTES : NPU_COUNT_EXT_RD_BYTES;
    ledger->regions[region].activity.count[counter] += entry->bytes;
    if (!ledger->bins || !entry->bytes)
        return;
    npu_unit unit = entry->store ? NPU_UNIT_DMA_STORE : NPU_UNIT_DMA_LOAD;
    npu_spans_add(&ledger->spans[unit], entry->start, entry->end, region);
    npu_activity activity = {0};
    activity.count[counter] = entry->bytes;
    npu_bins_spread(ledger->bins, entry->first_data, entry->end, &activity);
}

void npu_ledger_enter(npu_ledger *ledger, uint32_t region)
{
    if (ledger->bins)
        npu_spans_add(&ledger->spans[NPU_UNIT_REGION], ledger->region_start, ledger->charged,
                      ledger->region);
    ledger->region = region;
    ledger->region_start = ledger->charged;
    ledger->current = &ledger->regions[region];
}

static void *copy(npu_arena *arena, const void *items, size_t count, size_t size)
{
    void *to = npu_arena_alloc(arena, count, size);
    return to ? memcpy(to, items, count * size) : NULL;
}

static bool copy_spans(const npu_ledger *ledger, npu_profile *profile, npu_arena *arena)
{
    size_t count = 0;
    for (int unit = 0; unit < NPU_UNITS; unit++)
        count += ledger->spans[unit].count;
    profile->spans = npu_arena_alloc(arena, count, sizeof *profile->spans);
    for (int unit = 0; profile->spans && unit < NPU_UNITS; unit++) {
        const npu_span_list *list = &ledger->spans[unit];
        memcpy(profile->spans + profile->span_count, list->items, list->count * sizeof(npu_span));
        profile->span_count += list->count;
    }
    return profile->spans != NULL;
}

static bool copy_bins(npu_bins *bins, npu_profile *profile, npu_arena *arena)
{
    npu_bins_cover(bins, (int64_t)profile->cycles);
    int64_t width = (int64_t)1 << bins->width_bits;
    profile->bin_cycles = (uint64_t)width;
    profile->bin_count = (size_t)npu_ceil_div((int64_t)profile->cycles, width);
    profile->bins = copy(arena, bins->bin, profile->bin_count, sizeof *profile->bins);
    return profile->bins != NULL;
}

bool npu_ledger_close(npu_ledger *ledger, npu_profile *profile, npu_arena *arena)
{
    npu_ledger_enter(ledger, ledger->region);
    *profile = (npu_profile){
        .cycles = (uint64_t)ledger->charged,
        .core_count = 1,
        .region_count = ledger->region_count,
        .regions = copy(arena, ledger->regions, ledger->region_count, sizeof *ledger->regions)};
    if (!profile->regions || !ledger->bins)
        return profile->regions != NULL;
    return copy_spans(ledger, profile, arena) && copy_bins(ledger->bins, profile, arena);
}
