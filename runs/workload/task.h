/* What a schedule knows of a workload's entry. All times are in cycles. */
#ifndef NPU_RUNS_WORKLOAD_TASK_H
#define NPU_RUNS_WORKLOAD_TASK_H

#include "hw/profile.h"
#include "sim/trace/recording.h"

typedef struct {
    const npu_recording *events;
    size_t region_count;
} npu_recorded_call;

typedef struct {
    int64_t cycles;
    npu_region_profile total; /* of all its cores */
} npu_job_cost;

/* One model's jobs. */
typedef struct {
    uint64_t cores; /* a bit for each */
    double period, deadline;
    npu_job_cost alone;
    uint64_t ocm_bytes, kept_bytes; /* of each core: all that it uses, and the weights that stay */
    /* A job's calls in order, which only a task that can run beside another needs. */
    const npu_recorded_call *calls;
    size_t call_count;
} npu_periodic_task;

#endif
