/* Threads evaluate a sweep's points, and the calling thread stores their results. */
#ifndef NPU_EXPLORE_WORKERS_H
#define NPU_EXPLORE_WORKERS_H

#include "explore/sweep.h"

/* Gives each point a result. `store` and `listener` may be NULL. */
void npu_sweep_work(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                    const npu_known_points *known, gpnpu_sweep_listener *listener, void *user);

#endif
