/* A set of addresses. */
#ifndef NPU_COMPILER_BACKEND_RANGE_SET_H
#define NPU_COMPILER_BACKEND_RANGE_SET_H

#include "base/scope.h"
#include "isa/geometry.h"

/* In order of address, and no two touch. A zeroed set is empty. */
typedef struct {
    npu_range *ranges;
    uint32_t count, capacity;
} npu_range_set;

/* `range` is not empty. False if the set held all of it already. */
bool npu_range_set_add(npu_scope *scope, npu_range_set *set, npu_range range);

/* The lowest address, from `from` on, at which `bytes` lie outside the set. */
int64_t npu_range_set_gap(const npu_range_set *set, int64_t from, int64_t bytes);

#endif
