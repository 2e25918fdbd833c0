#include "sim/sites.h"

#include <stdlib.h>

#include "base/math.h"

enum { FIRST_CAPACITY = 256 };

void npu_sites_free(npu_sites *sites)
{
    free(sites->slots);
    *sites = (npu_sites){0};
}

static npu_site_slot *find(npu_site_slot *slots, size_t capacity, uint32_t pc)
{
    size_t place = (size_t)(pc * 0x9e3779b97f4a7c15ULL >> 32) & (capacity - 1);
    while (slots[place].used && slots[place].site.pc != pc)
        place = (place + 1) & (capacity - 1);
    return &slots[place];
}

static bool grow(npu_sites *sites)
{
    size_t capacity = sites->capacity ? 2 * sites->capacity : FIRST_CAPACITY;
    npu_site_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < sites->capacity; i++)
        if (sites->slots[i].used)
            *find(slots, capacity, sites->slots[i].site.pc) = sites->slots[i];
    free(sites->slots);
    sites->slots = slots;
    sites->capacity = capacity;
    return true;
}

npu_kernel_counts *npu_sites_at(npu_sites *sites, uint32_t pc)
{
    if (2 * sites->count >= sites->capacity && !grow(sites))
        return NULL;
    npu_site_slot *slot = find(sites->slots, sites->capacity, pc);
    sites->count += !slot->used;
    slot->used = true;
    slot->site.pc = pc;
    return &slot->site.counts;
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
    for (size_t i = 0; i < sites->capacity; i++)
        if (sites->slots[i].used)
            all[profile->site_count++] = sites->slots[i].site;
    profile->sites = all;
    profile->stack_bytes = (uint64_t)npu_max((int64_t)profile->stack_bytes, sites->stack_bytes);
    return true;
}
