/* Storing a sweep's results, and counting them. It is for the thread that called the sweep. */
#ifndef NPU_EXPLORE_CLERK_H
#define NPU_EXPLORE_CLERK_H

#include "explore/point.h"

enum { NPU_CLERK_BATCH = 64 };

typedef struct {
    gpnpu_sweep *sweep;
    npu_store *known_in; /* the caller's, in which results that come with an id were found */
    npu_store *store;    /* the same; NULL once it has failed */
    npu_error store_failure;
    gpnpu_sweep_progress progress;
    gpnpu_error first_failure;
    npu_point_result batch[NPU_CLERK_BATCH];
    size_t batch_count;
} npu_clerk;

/* `store` may be NULL. */
npu_clerk *npu_clerk_new(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store);

/* Gives each point of the batch its place in a store, and empties the batch even if that fails. */
npu_status npu_clerk_file(npu_clerk *clerk, npu_error *err);

#endif
