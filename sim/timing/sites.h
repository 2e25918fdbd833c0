/* What a core's launches spent at each instruction. */
#ifndef NPU_SIM_TIMING_SITES_H
#define NPU_SIM_TIMING_SITES_H

#include "base/arena.h"
#include "hw/profile.h"

/* A small trace could otherwise name every address. */
enum { NPU_MAX_SITES = 1 << 20 };

/* A zeroed one is empty. */
typedef struct {
    npu_site *items;
    size_t count, capacity;
    uint32_t *slots; /* a hash table of twice the capacity: an item's index + 1, or 0 */
    uint32_t stack_bytes;
} npu_sites;

void npu_sites_free(npu_sites *sites);

/* They start as zero, and may move at the next call. NULL if the host has no room, or if there
 * are NPU_MAX_SITES others. */
npu_kernel_counts *npu_sites_at(npu_sites *sites, uint32_t pc);

/* Adds them to the profile's. False if the host has no room. */
bool npu_sites_report(const npu_sites *sites, npu_profile *profile, npu_arena *arena);

#endif
