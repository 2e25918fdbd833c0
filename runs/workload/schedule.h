/* Periodic jobs on a chip's cores: earliest deadline first, and without preemption. All times are
 * in cycles. */
#ifndef NPU_RUNS_WORKLOAD_SCHEDULE_H
#define NPU_RUNS_WORKLOAD_SCHEDULE_H

#include "runs/workload/task.h"
#include "runtime/options/options.h"

typedef struct {
    size_t task;
    int64_t arrival, start, end;
    bool contended; /* it was timed among other cores' jobs */
} npu_scheduled_job;

/* Over the jobs of one task. */
typedef struct {
    size_t jobs, missed;
    npu_job_cost cost;
    int64_t worst_response;
    uint64_t reload_bytes;
} npu_task_totals;

typedef struct {
    double window;                   /* the jobs that arrive in it are those that count */
    bool repeats;                    /* so later windows have the same arrivals */
    NPU_VEC(npu_scheduled_job) jobs; /* in order of start */
    npu_task_totals *totals;
} npu_job_schedule;

/* Whether another task has none of its cores, so that the two may run at once. */
bool npu_task_can_contend(const npu_periodic_task *tasks, size_t count, size_t which);

/* Every task's first job arrives in cycle 0. Of the options it heeds only the interrupt. */
npu_job_schedule npu_schedule_jobs(npu_scope *scope, const npu_periodic_task *tasks, size_t count,
                                   const npu_hw *hw, const gpnpu_options *options);

#endif
