/* When one unit was busy, in bounded memory: the detail coarsens as a run grows. */
#ifndef NPU_SIM_TIMING_SPANS_H
#define NPU_SIM_TIMING_SPANS_H

#include <stdbool.h>

#include "hw/profile.h"

typedef struct {
    npu_span *items;
    size_t count, capacity;
    uint64_t grain;       /* neighbours of one region merge if together they are no longer */
    uint64_t mixed_grain; /* the same for any neighbours; 0 unless regions alternate very often */
    npu_unit unit;
} npu_span_list;

/* False if the host has no room. */
bool npu_spans_init(npu_span_list *list, npu_unit unit, size_t region_count);
void npu_spans_free(npu_span_list *list);

/* Cycles [start, end) must follow all that were added before. */
void npu_spans_add(npu_span_list *list, int64_t start, int64_t end, uint32_t region);
/* The same for cycles of which only some were busy. */
void npu_spans_add_partly(npu_span_list *list, npu_span span);

/* Adds spans that end by `end` and have `busy` cycles in all, if each would join the last. */
static inline bool npu_spans_absorb_all(npu_span_list *list, int64_t end, int64_t busy,
                                        uint32_t region)
{
    if (!list->count)
        return false;
    npu_span *last = &list->items[list->count - 1];
    uint64_t length = (uint64_t)end - last->start;
    if (last->region != region || (length > list->grain && length > list->mixed_grain))
        return false;
    last->end = (uint64_t)end;
    last->busy += (uint64_t)busy;
    return true;
}

/* Whether the last span is of that region, and busy in every cycle up to `cycle`. */
static inline bool npu_spans_end_unbroken(const npu_span_list *list, int64_t cycle, uint32_t region)
{
    const npu_span *end = list->items + list->count;
    return list->count && end[-1].region == region &&
           end[-1].start + end[-1].busy == (uint64_t)cycle;
}

#endif
