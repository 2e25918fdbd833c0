/* Whose weights each core's OCM still holds, and what it costs to bring back the rest. */
#ifndef NPU_RUNS_WORKLOAD_RESIDENCY_H
#define NPU_RUNS_WORKLOAD_RESIDENCY_H

#include "base/scope.h"
#include "runs/workload/task.h"

typedef struct npu_residency npu_residency;

/* Every OCM is empty. The scope must last as long as it is used. */
npu_residency *npu_residency_new(npu_scope *scope, const npu_periodic_task *tasks, size_t count,
                                 const npu_hw *hw);

/* A program of one transfer on each of a task's cores. Zeroed if there is nothing to load. */
typedef struct {
    uint64_t bytes;
    const npu_recording *events;
    int64_t cycles; /* these two are its cost alone */
    const npu_region_profile *total;
} npu_reload;

/* Gives the task its room, from the weights that were used longest ago. */
npu_reload npu_residency_switch(npu_residency *residency, size_t task);

#endif
