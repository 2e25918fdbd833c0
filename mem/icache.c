#include "mem/icache.h"

#include <stdlib.h>

/* From entering a line to the first request. */
enum { REQUEST_CYCLES = 2 };

bool npu_icache_init(npu_icache *cache, int64_t bytes, int64_t prefetch_lines)
{
    *cache = (npu_icache){.line = NPU_NO_LINE,
                          .place_count = (uint32_t)(bytes / NPU_ICACHE_LINE_BYTES),
                          .prefetch_lines = (uint32_t)prefetch_lines};
    cache->places = calloc(cache->place_count, sizeof *cache->places);
    return cache->places != NULL;
}

void npu_icache_free(npu_icache *cache)
{
    free(cache->places);
}

static npu_icache_place *place_of(const npu_icache *cache, uint32_t line)
{
    uint32_t count = cache->place_count;
    return &cache->places[count & (count - 1) ? line % count : line & (count - 1)];
}

int64_t npu_icache_enter(npu_icache *cache, uint32_t line, int64_t cycle, npu_line_request *request,
                         void *user)
{
    cache->line = line;
    if (line < cache->held_begin || line > cache->held_end)
        cache->held_begin = cache->held_end = line;
    for (cycle += REQUEST_CYCLES; cache->held_end <= line + cache->prefetch_lines;
         cache->held_end++, cycle++) {
        npu_icache_place *place = place_of(cache, cache->held_end);
        if (place->tag != cache->held_end + 1)
            *place = (npu_icache_place){request(user, cycle), cache->held_end + 1};
    }
    if (cache->held_end - cache->held_begin > cache->place_count)
        cache->held_begin = cache->held_end - cache->place_count;
    return place_of(cache, line)->arrival;
}
