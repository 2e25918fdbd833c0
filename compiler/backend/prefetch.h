/* When each load is issued. The queue runs in order, so loads go in the order of their use, as
 * early as they are ready. Later ones pass one that is not, but only by what should be done before
 * it is needed. One with time to spare waits for a task that has no need of the OCM's banks. */
#ifndef NPU_COMPILER_BACKEND_PREFETCH_H
#define NPU_COMPILER_BACKEND_PREFETCH_H

#include "compiler/backend/schedule.h"

typedef struct {
    int64_t before_task;
    const npu_load *load;
    npu_range slices;
} npu_load_issue;

typedef NPU_VEC(npu_load_issue) npu_issues;

/* Also adds what is loaded ahead to the tasks' use of the OCM. */
npu_issues npu_order_loads(npu_scope *scope, npu_schedule *schedule, const npu_costs *costs);

#endif
