#include "prof/record/overlap.h"

#include <math.h>

/* The spans in which one core's regions were current, in order of time. */
typedef struct {
    const npu_span *first, *end;
} region_lane;

static const npu_span *first_to_end_after(region_lane lane, uint64_t cycle)
{
    while (lane.first < lane.end) {
        const npu_span *middle = lane.first + (lane.end - lane.first) / 2;
        if (middle->end > cycle)
            lane.end = middle;
        else
            lane.first = middle + 1;
    }
    return lane.first;
}

static void add_transfer(npu_queue_time *time, const npu_span *transfer, region_lane lane)
{
    uint64_t shared = 0;
    for (const npu_span *current = first_to_end_after(lane, transfer->start);
         current < lane.end && current->start < transfer->end; current++) {
        uint64_t start = current->start > transfer->start ? current->start : transfer->start;
        uint64_t end = current->end < transfer->end ? current->end : transfer->end;
        shared += current->region == transfer->region ? end - start : 0;
    }
    double busy = (double)transfer->busy;
    time->all += busy;
    time->during += busy * ((double)shared / (double)(transfer->end - transfer->start));
}

/* A core's spans lie together, unit by unit, with the regions' first. */
npu_overlap *npu_measure_overlaps(npu_scope *scope, const npu_profile *profile)
{
    npu_overlap *overlaps =
        NPU_NEW(scope, npu_overlap, profile->core_count * profile->region_count);
    region_lane lanes[NPU_MAX_CORES] = {0};
    for (size_t i = 0; i < profile->span_count; i++) {
        const npu_span *span = &profile->spans[i];
        region_lane *lane = &lanes[span->core];
        npu_overlap *overlap = &overlaps[span->core * profile->region_count + span->region];
        if (span->unit == NPU_UNIT_REGION)
            *lane = (region_lane){lane->first ? lane->first : span, span + 1};
        else if (span->unit == NPU_UNIT_DMA_LOAD)
            add_transfer(&overlap->loads, span, *lane);
        else if (span->unit == NPU_UNIT_DMA_STORE)
            add_transfer(&overlap->stores, span, *lane);
    }
    return overlaps;
}

uint64_t npu_bytes_during(npu_queue_time time, uint64_t bytes)
{
    return time.during < time.all ? (uint64_t)floor((double)bytes * time.during / time.all) : bytes;
}
