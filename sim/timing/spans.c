#include "sim/timing/spans.h"

#include <stdlib.h>

enum { BASE_CAPACITY = 512, SPANS_PER_REGION = 4 };

bool npu_spans_init(npu_span_list *list, npu_unit unit, size_t region_count)
{
    size_t capacity = BASE_CAPACITY + SPANS_PER_REGION * region_count;
    *list = (npu_span_list){
        .items = malloc(capacity * sizeof *list->items), .capacity = capacity, .unit = unit};
    return list->items != NULL;
}

void npu_spans_free(npu_span_list *list)
{
    free(list->items);
}

/* Extends the last span by another, if the two belong together. */
static inline bool absorb(npu_span_list *list, uint64_t end, uint64_t busy, uint32_t region)
{
    if (!list->count)
        return false;
    npu_span *last = &list->items[list->count - 1];
    uint64_t length = end - last->start;
    bool near = last->busy + busy == length || length <= list->grain;
    if (!(near && region == last->region) && length > list->mixed_grain)
        return false;
    if (busy > last->busy)
        last->region = region;
    last->end = end;
    last->busy += busy;
    return true;
}

static size_t region_changes(const npu_span_list *list)
{
    size_t changes = 0;
    for (size_t i = 1; i < list->count; i++)
        changes += list->items[i].region != list->items[i - 1].region;
    return changes;
}

/* Regions stay apart unless merging within them could never free enough. */
static void coarsen(npu_span_list *list)
{
    while (list->count > list->capacity / 4 * 3) {
        uint64_t *grain =
            region_changes(list) > list->capacity / 2 ? &list->mixed_grain : &list->grain;
        *grain = *grain ? 2 * *grain : 1;
        size_t count = list->count;
        list->count = 0;
        for (const npu_span *span = list->items; span < list->items + count; span++)
            if (!absorb(list, span->end, span->busy, span->region))
                list->items[list->count++] = *span;
    }
}

void npu_spans_add(npu_span_list *list, int64_t start, int64_t end, uint32_t region)
{
    uint64_t busy = (uint64_t)(end - start);
    if (end <= start || absorb(list, (uint64_t)end, busy, region))
        return;
    list->items[list->count++] = (npu_span){.start = (uint64_t)start,
                                            .end = (uint64_t)end,
                                            .busy = busy,
                                            .region = region,
                                            .unit = (uint8_t)list->unit};
    if (list->count == list->capacity)
        coarsen(list);
}

void npu_spans_add_partly(npu_span_list *list, npu_span span)
{
    if (absorb(list, span.end, span.busy, span.region))
        return;
    list->items[list->count++] = span;
    if (list->count == list->capacity)
        coarsen(list);
}
