/* Memory that is freed all at once. */
#ifndef NPU_BASE_ARENA_H
#define NPU_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct npu_arena_block npu_arena_block;
typedef struct npu_arena_cleanup npu_arena_cleanup;

/* A zeroed arena is empty and ready for use. */
typedef struct {
    npu_arena_block *blocks;
    npu_arena_cleanup *cleanups;
    char *next;
    size_t left;
} npu_arena;

/* Zeroed and aligned to 16 bytes. NULL if the host has no room or the size overflows. */
void *npu_arena_alloc(npu_arena *arena, size_t count, size_t size);

/* Calls `release(resource)` when the arena is freed, latest first. If that cannot be recorded,
 * calls it now and returns false. */
bool npu_arena_defer(npu_arena *arena, void (*release)(void *), void *resource);

/* Calls `visit` on each resource that `release` is to get. */
void npu_arena_visit(const npu_arena *arena, void (*release)(void *),
                     void (*visit)(void *user, void *resource), void *user);

/* Leaves the arena empty and usable. */
void npu_arena_free(npu_arena *arena);

#endif
