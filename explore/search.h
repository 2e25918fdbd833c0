/* A sweep that looks for its best point, and simulates few of the others. */
#ifndef NPU_EXPLORE_SEARCH_H
#define NPU_EXPLORE_SEARCH_H

#include "explore/sweep.h"

/* In place of npu_sweep_work. It sets the sweep's `best`. */
void npu_sweep_search(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                      const npu_known_points *known, gpnpu_sweep_listener *listener, void *user);

#endif
