#include "sim/timing/sites.h"

#include <stdlib.h>

#include "base/math.h"

enum { FIRST_CAPACITY = 256 };

void npu_sites_free(npu_sites *sites)
{
    free(sites->items);
    free(sites->slots);
    *sites = (npu_sites){0};
}

static uint32_t *find(const npu_sites *sites, uint32_t pc)
{
    size_t mask = 2 * sites->capacity - 1;
    size_t place = (size_t)(pc * 0x9e3779b97f4a7c15ULL >> 32) & mask;
    while (sites->slots[place] && sites->items[sites->slots[place] - 1].pc != pc)
        place = (place + 1) & mask;
    return &sites->slots[place];
}

static bool grow(npu_sites *sites)
{
    size_t capacity = sites->capacity ? 2 * sites->capacity : FIRST_CAPACITY;
    npu_site *items = realloc(sites->items, capacity * sizeof *items);
    if (!items)
        return false;
    sites->items = items;
    uint32_t *slots = calloc(2 * capacity, sizeof *slots);
    if (!slots)
        return false;
    free(sites->slots);
    sites->slots = slots;
    sites->capacity = capacity;
    for (uint32_t i = 0; i < sites->count; i++)
        *find(sites, items[i].pc) = i + 1;
    return true;
}

npu_kernel_counts *npu_sites_at(npu_sites *sites, uint32_t pc)
{
    uint32_t known = sites->count ? *find(sites, pc) : 0;
    if (known)
        return &sites->items[known - 1].counts;
    if (sites->count == NPU_MAX_SITES || (sites->count == sites->capacity && !grow(sites)))
        return NULL;
    npu_site *site = &sites->items[sites->count++];
    *site = (npu_site){.pc = pc};
    *find(sites, pc) = (uint32_t)sites->count;
    return &site->counts;
}

bool npu_sites_report(const npu_sites *sites, npu_profile *profile, npu_arena *arena)
{
    if (!sites->count)
        return true;
    npu_site *all = npu_arena_alloc(arena, profile->site_count + sites->count, sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < profile->site_count; i++)
        all[i] = profile->sites[i];
    for (size_t i = 0; i < sites->count; i++)
        all[profile->site_count++] = sites->items[i];
    profile->sites = all;
    profile->stack_bytes = (uint64_t)npu_max((int64_t)profile->stack_bytes, sites->stack_bytes);
    return true;
}
