/* For each byte of the OCM, the task from which it is free. */
#ifndef NPU_COMPILER_BACKEND_SKYLINE_H
#define NPU_COMPILER_BACKEND_SKYLINE_H

#include <stdint.h>

#include "base/scope.h"

#define NPU_HELD INT64_MAX

typedef struct {
    int64_t begin, free_from;
} npu_roof;

typedef struct npu_stretch npu_stretch;

typedef struct {
    npu_scope *scope;
    npu_stretch *whole, *spare;
    int64_t bytes;   /* of `whole`: a power of two, of which the excess is held */
    int64_t horizon; /* nothing starts before this task, so earlier ones are alike */
} npu_skyline;

npu_skyline npu_skyline_start(npu_scope *scope, int64_t bytes);
void npu_skyline_set(npu_skyline *skyline, int64_t begin, int64_t bytes, int64_t free_from);

/* Of all these bytes, and no sooner than the horizon. */
int64_t npu_skyline_free_from(const npu_skyline *skyline, int64_t begin, int64_t bytes);

/* The lowest of the places for `bytes` that are free the soonest, but no sooner than is of use;
 * `free_from` is NPU_HELD if there is none. */
npu_roof npu_skyline_find(const npu_skyline *skyline, int64_t bytes, int64_t of_use_from);
/* The same, of those that start at `floor` or above. */
npu_roof npu_skyline_find_above(const npu_skyline *skyline, int64_t floor, int64_t bytes,
                                int64_t of_use_from);

#endif
