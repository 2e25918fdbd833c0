/* The timing of a core's cache of instructions or descriptors, which is direct-mapped and fetches
 * ahead. */
#ifndef NPU_MEM_ICACHE_H
#define NPU_MEM_ICACHE_H

#include "hw/hw.h"

enum { NPU_ICACHE_LINE_BYTES = NPU_EXT_REQUEST_BYTES };

typedef struct {
    uint32_t requested, held; /* lines + 1, or 0 */
} npu_icache_place;

typedef struct {
    int64_t arrival;
    uint32_t line;
} npu_icache_fill;

/* Asks external memory for a line in that cycle, and returns when it arrives. */
typedef int64_t npu_line_request(void *user, int64_t cycle);

/* Lines are numbered by address. */
typedef struct {
    uint32_t line; /* the latest to be entered, or NPU_NO_LINE */
    uint32_t place_count, prefetch_lines;
    /* The prefetcher has been through lines [first, next), and goes on to `limit` from `looks`. */
    uint32_t first, next, limit;
    int64_t looks;
    npu_line_request *request;
    void *user;
    npu_icache_place *places;
    npu_icache_fill *fills; /* a ring, of which [arrived, requested) are on their way */
    uint32_t arrived, requested;
} npu_icache;

#define NPU_NO_LINE UINT32_MAX

/* False if the host has no room; it must be freed even then. */
bool npu_icache_init(npu_icache *cache, int64_t bytes, int64_t prefetch_lines,
                     npu_line_request *request, void *user);
void npu_icache_free(npu_icache *cache);

/* Moves to another line in `cycle`, and returns when that line arrives, or a time long past. */
int64_t npu_icache_enter(npu_icache *cache, uint32_t line, int64_t cycle);

/* Whether the prefetcher has nothing left to look at. */
static inline bool npu_icache_is_idle(const npu_icache *cache)
{
    return cache->next >= cache->limit;
}

/* Whether entering these lines would ask and wait for nothing. */
static inline bool npu_icache_has_lines(const npu_icache *cache, uint32_t first, uint32_t last)
{
    return cache->arrived == cache->requested && cache->first <= first &&
           last + cache->prefetch_lines < cache->next;
}

/* All that entering a line comes to, if it has that line and is idle. */
static inline void npu_icache_move(npu_icache *cache, uint32_t line)
{
    cache->line = line;
    cache->limit = line + cache->prefetch_lines + 1;
}

void npu_icache_look_ahead(npu_icache *cache, int64_t cycle);

/* Lets the prefetcher go on through `cycle`. It waits to be told, because a jump would turn it. */
static inline void npu_icache_prefetch(npu_icache *cache, int64_t cycle)
{
    if (cache->next < cache->limit)
        npu_icache_look_ahead(cache, cycle);
}

/* Gives it the lines that entering this one would request, at no cost. */
void npu_icache_preload(npu_icache *cache, uint32_t line);

#endif
