/* Finds the fastest of a few plans for some hardware. Among them are the plans for less of it, so
 * having more is not slower. */
#ifndef NPU_RUNTIME_PLAN_CHOOSE_H
#define NPU_RUNTIME_PLAN_CHOOSE_H

#include "runtime/execute/execution.h"
#include "runtime/plan/candidates.h"

typedef struct {
    npu_program program;
    npu_event_cache *events; /* for its timing-only runs on seeded inputs; or NULL */
    /* Such a run, with the default seed, if it took one to choose; else NULL. */
    const npu_execution *verdict;
    double forecast; /* of its cycles */
    const npu_plan_recipe *recipe;
} npu_choice;

/* Of `options`, only `one_plan` and a generation's stage bear on the result. */
npu_choice npu_choose_plan(npu_scope *scope, npu_candidates *all, const npu_hw *hw,
                           const gpnpu_options *options);

#endif
