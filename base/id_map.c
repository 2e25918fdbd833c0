#include "base/id_map.h"

#include <stdbool.h>
#include <stdlib.h>

enum { FIRST_SLOTS = 64 };

static bool grow(npu_id_map *map)
{
    npu_id_map grown = *map;
    grown.mask = map->slots ? 2 * map->mask + 1 : FIRST_SLOTS - 1;
    grown.slots = calloc(grown.mask + 1, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; map->slots && i <= map->mask; i++)
        if (map->slots[i].block)
            *npu_id_slot_of(&grown, map->slots[i].id) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

void *npu_id_map_add(npu_id_map *map, uint64_t id, size_t bytes)
{
    bool has_slot = (map->slots && 2 * map->count < map->mask) || grow(map);
    void *block = has_slot ? malloc(bytes) : NULL;
    if (!block)
        return NULL;
    *npu_id_slot_of(map, id) = (npu_id_slot){id, block};
    map->count++;
    map->bytes += bytes;
    return block;
}

void npu_id_map_free(npu_id_map *map)
{
    for (size_t i = 0; map->slots && i <= map->mask; i++)
        free(map->slots[i].block);
    free(map->slots);
    *map = (npu_id_map){0};
}
