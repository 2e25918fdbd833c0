/* About when the stores of graph outputs end. Nothing waits for those unless it wants their places
 * in the OCM, so a schedule keeps later work out of the way until then. */
#ifndef NPU_COMPILER_BACKEND_STORE_CLOCK_H
#define NPU_COMPILER_BACKEND_STORE_CLOCK_H

#include "compiler/backend/op_plan.h"

typedef struct {
    const npu_costs *costs;
    int64_t task_count;
    int32_t *ops;   /* by task */
    double *starts; /* by task, and one more: its first cycle, if none waits */
    double end;     /* of the stores so far */
} npu_store_clock;

npu_store_clock npu_store_clock_start(npu_scope *scope, const npu_op_plan *plans, size_t op_count,
                                      const npu_costs *costs);

/* The first task that would find a store done, if it began with `task`; at most their number, or
 * the one after `task`. */
int64_t npu_task_after_store(const npu_store_clock *clock, int64_t task, double bytes);
/* The same, and later stores queue behind this one. */
int64_t npu_store_begin(npu_store_clock *clock, int64_t task, double bytes);

#endif
