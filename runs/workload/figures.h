/* From a workload's schedule to its record. */
#ifndef NPU_RUNS_WORKLOAD_FIGURES_H
#define NPU_RUNS_WORKLOAD_FIGURES_H

#include "runs/workload/schedule.h"
#include "runtime/program.h"

/* Each array has an item for each entry. */
typedef struct {
    const gpnpu_program *program;
    const npu_record *alone; /* a run of each, on as many cores as it takes */
    const npu_periodic_task *tasks;
    npu_job_schedule schedule;
    const npu_coefficients *coefficients;
} npu_timed_workload;

/* Works out every figure of a record that has been begun. */
void npu_measure_workload(npu_scope *scope, npu_record *record, const npu_timed_workload *timed);

#endif
