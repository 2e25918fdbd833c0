/* The public handles of the store, and of runs read from it. */
#ifndef NPU_RUNS_STORE_H
#define NPU_RUNS_STORE_H

#include "runs/run.h"

struct gpnpu_store {
    npu_arena arena;
    npu_store *store;
};

struct gpnpu_selection {
    npu_arena arena;
    gpnpu_run **runs;
    size_t count;
};

/* Reads each run's record from its source, and keeps, in order, those that `query` chooses. Gives
 * their count. */
size_t npu_read_runs(npu_scope *scope, gpnpu_run **runs, size_t count, npu_query query);

#endif
