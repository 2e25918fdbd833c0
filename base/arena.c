#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"

enum { ALIGNMENT = 16, BLOCK_BYTES = 64 * 1024, RED_ZONE_BYTES = NPU_HAS_ASAN ? 32 : 0 };

struct npu_arena_block {
    npu_arena_block *previous;
    alignas(ALIGNMENT) char bytes[];
};

struct npu_arena_cleanup {
    npu_arena_cleanup *previous;
    void (*release)(void *);
    void *resource;
};

static char *add_block(npu_arena *arena, npu_arena_block *block)
{
    if (!block)
        return NULL;
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *npu_arena_alloc(npu_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return NULL;
    if (bytes > BLOCK_BYTES / 4)
        return add_block(arena, calloc(1, sizeof(npu_arena_block) + bytes));
    size_t taken = ((bytes ? bytes : 1) + RED_ZONE_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (taken > arena->left) {
        /* Cleared as it is handed out, so that pages never used are never touched. */
        char *fresh = add_block(arena, malloc(sizeof(npu_arena_block) + BLOCK_BYTES));
        if (!fresh)
            return NULL;
        NPU_FORBID_BYTES(fresh, BLOCK_BYTES);
        arena->next = fresh;
        arena->left = BLOCK_BYTES;
    }
    void *memory = arena->next;
    arena->next += taken;
    arena->left -= taken;
    NPU_ALLOW_BYTES(memory, bytes);
    return memset(memory, 0, bytes);
}

bool npu_arena_defer(npu_arena *arena, void (*release)(void *), void *resource)
{
    npu_arena_cleanup *cleanup = npu_arena_alloc(arena, 1, sizeof *cleanup);
    if (!cleanup) {
        release(resource);
        return false;
    }
    *cleanup = (npu_arena_cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
    return true;
}

void npu_arena_visit(const npu_arena *arena, void (*release)(void *),
                     void (*visit)(void *user, void *resource), void *user)
{
    for (const npu_arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous)
        if (cleanup->release == release)
            visit(user, cleanup->resource);
}

void npu_arena_free(npu_arena *arena)
{
    for (npu_arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous)
        cleanup->release(cleanup->resource);
    while (arena->blocks) {
        npu_arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (npu_arena){0};
}
