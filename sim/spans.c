#include "sim/spans.h"

#include <stdlib.h>

enum { BASE_CAPACITY = 512, SPANS_PER_REGION = 4 };

bool npu_spans_init(npu_span_list *list, npu_unit unit, size_t region_count)
{
    size_t capacity = BASE_CAPACITY + SPANS_PER_REGION * region_count;
    *list = (npu_span_list){
        .items = calloc(capacity, sizeof *list->items), .capacity = capacity, .unit = unit};
    return list->items != NULL;
}

void npu_spans_free(npu_span_list *list)
{
    free(list->items);
}

static inline bool belong_together(const npu_span_list *list, const npu_span *first,
                                   const npu_span *next)
{
    uint64_t length = next->end - first->start;
    if (length <= list->mixed_grain)
        return true;
    bool unbroken = first->busy + next->busy == length;
    return first->region == next->region && (unbroken || length <= list->grain);
}

static inline void append(npu_span_list *list, npu_span span)
{
    npu_span *last = list->count ? &list->items[list->count - 1] : NULL;
    if (!last || !belong_together(list, last, &span)) {
        list->items[list->count++] = span;
        return;
    }
    if (span.busy > last->busy)
        last->region = span.region;
    last->end = span.end;
    last->busy += span.busy;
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
        for (size_t i = 0; i < count; i++)
            append(list, list->items[i]);
    }
}

void npu_spans_add(npu_span_list *list, int64_t start, int64_t end, uint32_t region)
{
    if (end <= start)
        return;
    if (list->count == list->capacity)
        coarsen(list);
    append(list, (npu_span){.start = (uint64_t)start,
                            .end = (uint64_t)end,
                            .busy = (uint64_t)(end - start),
                            .region = region,
                            .unit = (uint8_t)list->unit});
}
