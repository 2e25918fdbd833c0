/* The timing model's word on a candidate, from a run without data. */
#ifndef NPU_RUNTIME_PLAN_VERDICT_H
#define NPU_RUNTIME_PLAN_VERDICT_H

#include "runtime/execute/execution.h"
#include "runtime/plan/candidates.h"

typedef struct {
    const npu_hw *hw;
    gpnpu_options options; /* of a timing-only run */
    bool keeps_events, generates;
    int32_t past_length; /* of a generation's last call */
} npu_court;

npu_court npu_court_for(const npu_hw *hw, const gpnpu_options *options, bool keeps_events);

/* Of a candidate that has code. It lies in `arena`, and is NULL if only real inputs could tell. */
const npu_execution *npu_verdict_on(npu_scope *scope, npu_arena *arena, const npu_court *court,
                                    npu_candidate *candidate);

#endif
