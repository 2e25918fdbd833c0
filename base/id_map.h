/* Blocks of memory by number. */
#ifndef NPU_BASE_ID_MAP_H
#define NPU_BASE_ID_MAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t id;
    void *block; /* NULL in an empty slot */
} npu_id_slot;

/* A zeroed one is empty. */
typedef struct {
    npu_id_slot *slots;
    size_t count, mask; /* the second is one less than the slots */
    size_t bytes;       /* of all blocks */
} npu_id_map;

/* The one with that number, or else the empty one where it belongs. There must be slots. */
static inline npu_id_slot *npu_id_slot_of(const npu_id_map *map, uint64_t id)
{
    size_t place = id * 0x9e3779b97f4a7c15 >> 32 & map->mask;
    while (map->slots[place].block && map->slots[place].id != id)
        place = (place + 1) & map->mask;
    return &map->slots[place];
}

/* NULL if there is none. */
static inline void *npu_id_map_find(const npu_id_map *map, uint64_t id)
{
    return map->slots ? npu_id_slot_of(map, id)->block : NULL;
}

/* Gives a new number a block that is not cleared and never moves. NULL if the host has no room. */
void *npu_id_map_add(npu_id_map *map, uint64_t id, size_t bytes);

/* Frees the blocks too, and leaves it empty and usable. */
void npu_id_map_free(npu_id_map *map);

#endif
