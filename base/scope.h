/* Work that allocates only from an arena, and so can be abandoned at any depth without a leak. */
#ifndef NPU_BASE_SCOPE_H
#define NPU_BASE_SCOPE_H

#include <setjmp.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    npu_arena *arena;
    npu_error *err;
    jmp_buf abandon;
} npu_scope;

/* Gives NPU_OK or what `body` threw. Scopes may nest. With no arena, it has a temporary one. */
npu_status npu_scope_run(npu_arena *arena, npu_error *err, void (*body)(npu_scope *, void *),
                         void *user);

/* The same within a scope, which stays the one that `body` allocates from and throws to. */
npu_status npu_scope_try(npu_scope *scope, void (*body)(npu_scope *, void *), void *user);

_Noreturn void npu_throw(npu_scope *scope, npu_status status, const char *format, ...)
    NPU_PRINTF(3, 4);

_Noreturn void npu_throw_memory(npu_scope *scope);

/* Throws unless `status`, from a call that was given `scope->err`, is NPU_OK. */
void npu_check(npu_scope *scope, npu_status status);
/* The same, with "CONTEXT: " in front. */
void npu_check_in(npu_scope *scope, npu_status status, const char *context);

/* These throw when the host has no room. New memory is zeroed. */
void *npu_alloc(npu_scope *scope, size_t count, size_t size) __attribute__((returns_nonnull));
void *npu_copy(npu_scope *scope, const void *items, size_t count, size_t size);
char *npu_format(npu_scope *scope, const char *format, ...) NPU_PRINTF(2, 3);

#define NPU_NEW(scope, type, count) ((type *)npu_alloc(scope, count, sizeof(type)))

/* A growing array. A zeroed one is empty. Pushing may move the items. */
#define NPU_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define NPU_PUSH(scope, vec, ...)                                                                  \
    do {                                                                                           \
        if ((vec)->count == (vec)->capacity)                                                       \
            (vec)->items = npu_grow(scope, (vec)->items, &(vec)->capacity, sizeof *(vec)->items);  \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

void *npu_grow(npu_scope *scope, void *items, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

/* Past the last item. An empty array may have a null pointer, to which C cannot add even 0. */
#define NPU_END(vec) ((vec).count ? (vec).items + (vec).count : (vec).items)

#endif
