/* One core's plan, and its code. */
#ifndef NPU_COMPILER_BACKEND_CORE_H
#define NPU_COMPILER_BACKEND_CORE_H

#include "compiler/backend/options.h"
#include "compiler/backend/prefetch.h"
#include "compiler/backend/recipe.h"

typedef struct {
    npu_workload work;
    npu_placement placement;
    const npu_op_plan *ops;
    npu_schedule schedule;
    npu_issues issues;
    int64_t min_ocm_bytes; /* with which nothing spills, and nothing is tiled across layers */
} npu_core_plan;

/* All but the schedule and the issues, whose size grows with the work. */
void npu_plan_core(npu_scope *scope, npu_core_plan *plan, const npu_workload *work,
                   const npu_costs *costs, const npu_backend_options *options,
                   uint64_t spill_offset, npu_overlaps *overlaps);
void npu_schedule_core(npu_scope *scope, npu_core_plan *plan, const npu_costs *costs,
                       const npu_backend_options *options);

/* Loads the weights that stay in the OCM. */
void npu_emit_warm_up(npu_emitter *emitter, const npu_core_plan *plan);
void npu_emit_frame(npu_emitter *emitter, const npu_core_plan *plans, size_t core);

#endif
