/* A sweep whose points run as a Slurm job array. */
#ifndef NPU_EXPLORE_CLUSTER_H
#define NPU_EXPLORE_CLUSTER_H

#include "explore/sweep.h"

/* As npu_sweep_work. */
void npu_sweep_work_on_cluster(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                               const npu_known_points *known, gpnpu_sweep_listener *listener,
                               void *user);

#endif
