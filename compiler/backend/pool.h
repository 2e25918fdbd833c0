/* The program's descriptors, each stored once. */
#ifndef NPU_COMPILER_BACKEND_POOL_H
#define NPU_COMPILER_BACKEND_POOL_H

#include <stdint.h>

#include "base/scope.h"

typedef struct {
    uint32_t hash, offset, count;
} npu_pool_slot;

/* A zeroed pool is empty. */
typedef struct {
    NPU_VEC(uint32_t) words;
    npu_pool_slot *slots;
    size_t slot_count, used;
} npu_pool;

/* Returns the offset of a copy of the words, in bytes. */
uint32_t npu_pool_add(npu_scope *scope, npu_pool *pool, const uint32_t *words, size_t count);

#endif
