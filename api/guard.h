/* The guard as callers see it. */
#ifndef NPU_API_GUARD_H
#define NPU_API_GUARD_H

#include "api/api.h"
#include "guard/claims.h"

struct gpnpu_guard {
    npu_arena arena;
    npu_sources sources;
    npu_destinations claims;
};

/* Adds what a handle was made from. */
gpnpu_status npu_guard_protect(gpnpu_guard *guard, const npu_sources *sources, gpnpu_error *err);

#endif
