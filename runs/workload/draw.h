/* The power that a chip draws under a schedule. */
#ifndef NPU_RUNS_WORKLOAD_DRAW_H
#define NPU_RUNS_WORKLOAD_DRAW_H

#include "runs/workload/schedule.h"

/* Milliwatts, by component. */
typedef struct {
    double mw[NPU_ENERGY_COMPONENTS];
} npu_draw;

typedef struct {
    const npu_hw *hw;
    const npu_coefficients *coefficients;
    const npu_periodic_task *tasks;
    const npu_record *alone;
    size_t count;
    const npu_job_schedule *schedule;

    /* npu_price_schedule sets the rest. */
    npu_power_model *models;      /* the chip's, while it runs each task */
    npu_draw idle[NPU_MAX_CORES]; /* each core's mean between its jobs, with its share of memory */
} npu_schedule_power;

void npu_price_schedule(npu_scope *scope, npu_schedule_power *power);

/* The most at any time, by the intervals of each job's own run. */
double npu_schedule_peak_mw(npu_scope *scope, const npu_schedule_power *power);

/* Power and traffic over the window, and a span for each job on each of its cores. A task's region
 * is its number plus 1. */
npu_timeline npu_schedule_timeline(npu_scope *scope, const npu_schedule_power *power,
                                   uint64_t cycles);

#endif
