#include "compiler/backend/pool.h"

#include <string.h>
#include <xxhash.h>

static void grow(npu_scope *scope, npu_pool *pool)
{
    size_t slot_count = pool->slot_count ? pool->slot_count * 4 : 1024;
    npu_pool_slot *slots = NPU_NEW(scope, npu_pool_slot, slot_count);
    for (size_t i = 0; i < pool->slot_count; i++) {
        if (!pool->slots[i].count)
            continue;
        size_t at = pool->slots[i].hash & (slot_count - 1);
        while (slots[at].count)
            at = (at + 1) & (slot_count - 1);
        slots[at] = pool->slots[i];
    }
    pool->slots = slots;
    pool->slot_count = slot_count;
}

uint32_t npu_pool_add(npu_scope *scope, npu_pool *pool, const uint32_t *words, size_t count)
{
    if (pool->used * 2 >= pool->slot_count)
        grow(scope, pool);
    size_t bytes = count * sizeof *words;
    uint32_t hash = (uint32_t)XXH3_64bits(words, bytes);
    size_t at = hash & (pool->slot_count - 1);
    for (; pool->slots[at].count; at = (at + 1) & (pool->slot_count - 1)) {
        const npu_pool_slot *slot = &pool->slots[at];
        if (slot->hash == hash && slot->count == count &&
            memcmp(pool->words.items + slot->offset, words, bytes) == 0)
            return slot->offset * (uint32_t)sizeof *words;
    }
    pool->slots[at] = (npu_pool_slot){hash, (uint32_t)pool->words.count, (uint32_t)count};
    pool->used++;
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(scope, &pool->words, words[i]);
    return pool->slots[at].offset * (uint32_t)sizeof *words;
}
