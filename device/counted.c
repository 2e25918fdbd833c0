#include "device/counted.h"

#include <stdalign.h>
#include <stdlib.h>

void *npu_counted_new(npu_scope *scope, size_t size)
{
    npu_counted *object = calloc(1, size);
    if (object)
        atomic_init(&object->references, 1);
    if (!object || !npu_arena_defer(scope->arena, npu_release, object))
        npu_throw_memory(scope);
    return object;
}

void *npu_retain(void *object)
{
    atomic_fetch_add(&((npu_counted *)object)->references, 1);
    return object;
}

void npu_release(void *object)
{
    npu_counted *counted = object;
    if (!counted || atomic_fetch_sub(&counted->references, 1) != 1)
        return;
    if (counted->destroy)
        counted->destroy(object);
    npu_arena_free(&counted->arena);
    while (counted->held_count)
        npu_release(counted->held[--counted->held_count]);
    free(counted->held);
    free(object);
}

void *npu_hold(npu_scope *scope, void *holder, void *object)
{
    npu_counted *counted = holder;
    void **grown = realloc(counted->held, (counted->held_count + 1) * sizeof *grown);
    if (!grown)
        npu_throw_memory(scope);
    counted->held = grown;
    return grown[counted->held_count++] = npu_retain(object);
}

void *npu_borrow(npu_scope *scope, void *object)
{
    if (!npu_arena_defer(scope->arena, npu_release, npu_retain(object)))
        npu_throw_memory(scope);
    return object;
}

typedef struct {
    npu_counted counted;
    alignas(max_align_t) char bytes[];
} counted_bytes;

void *npu_held_bytes(npu_scope *scope, void *holder, size_t size)
{
    if (__builtin_add_overflow(size, sizeof(counted_bytes), &size))
        npu_throw_memory(scope);
    return ((counted_bytes *)npu_hold(scope, holder, npu_counted_new(scope, size)))->bytes;
}
