#include "mem/icache.h"

#include <stdlib.h>

#include "base/math.h"

/* From entering a line to the first request. */
enum { REQUEST_CYCLES = 2 };
/* Of more lines on their way, the oldest are taken to have arrived. */
enum { MOST_FILLS = 2048 };
enum { LONG_AGO = INT32_MIN };

bool npu_icache_init(npu_icache *cache, int64_t bytes, int64_t prefetch_lines,
                     npu_line_request *request, void *user)
{
    *cache = (npu_icache){.line = NPU_NO_LINE,
                          .place_count = (uint32_t)(bytes / NPU_ICACHE_LINE_BYTES),
                          .prefetch_lines = (uint32_t)prefetch_lines,
                          .request = request,
                          .user = user};
    cache->places = calloc(cache->place_count, sizeof *cache->places);
    cache->fills = malloc(MOST_FILLS * sizeof *cache->fills);
    return cache->places && cache->fills;
}

void npu_icache_free(npu_icache *cache)
{
    free(cache->places);
    free(cache->fills);
}

static npu_icache_place *place_of(const npu_icache *cache, uint32_t line)
{
    uint32_t count = cache->place_count;
    return &cache->places[count & (count - 1) ? line % count : line & (count - 1)];
}

static void take_oldest_fill(npu_icache *cache)
{
    uint32_t line = cache->fills[cache->arrived++ % MOST_FILLS].line;
    place_of(cache, line)->held = line + 1;
}

static void look_at_next(npu_icache *cache)
{
    uint32_t line = cache->next++;
    int64_t cycle = cache->looks++ + REQUEST_CYCLES;
    cache->first += cache->next - cache->first > cache->place_count;
    npu_icache_place *place = place_of(cache, line);
    if (place->requested == line + 1)
        return;
    place->requested = line + 1;
    if (cache->requested - cache->arrived == MOST_FILLS)
        take_oldest_fill(cache);
    cache->fills[cache->requested++ % MOST_FILLS] =
        (npu_icache_fill){cache->request(cache->user, cycle), line};
}

/* A line is of use until the one that replaces it has arrived. */
static int64_t arrival_of(npu_icache *cache, uint32_t line, int64_t cycle)
{
    while (cache->arrived != cache->requested &&
           cache->fills[cache->arrived % MOST_FILLS].arrival < cycle - 1)
        take_oldest_fill(cache);
    if (place_of(cache, line)->held != line + 1)
        for (uint32_t i = cache->arrived; i != cache->requested; i++)
            if (cache->fills[i % MOST_FILLS].line == line)
                return cache->fills[i % MOST_FILLS].arrival;
    return LONG_AGO;
}

void npu_icache_look_ahead(npu_icache *cache, int64_t cycle)
{
    while (cache->next < cache->limit && cache->looks <= cycle)
        look_at_next(cache);
}

static __attribute__((noinline)) int64_t enter_at_work(npu_icache *cache, uint32_t line,
                                                       int64_t cycle)
{
    npu_icache_prefetch(cache, cycle - 1);
    cache->looks = npu_max(cache->looks, cycle);
    npu_icache_move(cache, line);
    if (line < cache->first || line > cache->next)
        cache->first = cache->next = line;
    if (cache->next == line)
        look_at_next(cache);
    return arrival_of(cache, line, cycle);
}

int64_t npu_icache_enter(npu_icache *cache, uint32_t line, int64_t cycle)
{
    if (!npu_icache_is_idle(cache) || !npu_icache_has_lines(cache, line, line))
        return enter_at_work(cache, line, cycle);
    cache->looks = npu_max(cache->looks, cycle);
    npu_icache_move(cache, line);
    return LONG_AGO;
}

void npu_icache_preload(npu_icache *cache, uint32_t line)
{
    cache->first = line;
    cache->limit = line + cache->prefetch_lines + 1;
    for (cache->next = line; cache->next < cache->limit; cache->next++)
        *place_of(cache, cache->next) = (npu_icache_place){cache->next + 1, cache->next + 1};
}
