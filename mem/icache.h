/* The timing of a core's cache of instructions or descriptors, which is direct-mapped and fetches
 * ahead. */
#ifndef NPU_MEM_ICACHE_H
#define NPU_MEM_ICACHE_H

#include "hw/hw.h"

enum { NPU_ICACHE_LINE_BYTES = NPU_EXT_REQUEST_BYTES };

typedef struct {
    int64_t arrival;
    uint32_t tag; /* its line + 1, or 0 */
} npu_icache_place;

/* Asks external memory for a line in that cycle, and returns when it arrives. */
typedef int64_t npu_line_request(void *user, int64_t cycle);

/* Lines are numbered by address. */
typedef struct {
    uint32_t line; /* the latest to be entered, or NPU_NO_LINE */
    uint32_t place_count, prefetch_lines;
    /* Some lines that are known to be in the cache or on their way. */
    uint32_t held_begin, held_end;
    npu_icache_place *places;
} npu_icache;

#define NPU_NO_LINE UINT32_MAX

/* False if the host has no room. */
bool npu_icache_init(npu_icache *cache, int64_t bytes, int64_t prefetch_lines);
void npu_icache_free(npu_icache *cache);

/* Moves to another line in `cycle`, and returns when that line arrives or arrived. */
int64_t npu_icache_enter(npu_icache *cache, uint32_t line, int64_t cycle, npu_line_request *request,
                         void *user);

#endif
