/* Objects that live as long as a handle or another object refers to them. */
#ifndef NPU_DEVICE_COUNTED_H
#define NPU_DEVICE_COUNTED_H

#include <stdatomic.h>

#include "base/scope.h"

/* The first member of each. */
typedef struct {
    npu_arena arena;
    atomic_size_t references;
    void (*destroy)(void *object); /* optional; before what it holds is released */
    void **held;
    size_t held_count;
} npu_counted;

/* A zeroed object, whose one reference the scope's arena releases. */
void *npu_counted_new(npu_scope *scope, size_t size);

#define NPU_NEW_COUNTED(scope, type) ((type *)npu_counted_new(scope, sizeof(type)))

/* Gives the object back. */
void *npu_retain(void *object);
/* Accepts NULL. */
void npu_release(void *object);

/* Keeps `object` for as long as `holder` lives, and gives it back. */
void *npu_hold(npu_scope *scope, void *holder, void *object);

/* The same for as long as the scope's arena: during a wait, a callback may free any handle. */
void *npu_borrow(npu_scope *scope, void *object);

/* Zeroed memory of exactly this size that the holder frees; an arena's is at least a block. */
void *npu_held_bytes(npu_scope *scope, void *holder, size_t size);

#endif
