/* All that is decided for a graph before there is code. Planning neither changes the graph nor
 * reads a weight. */
#ifndef NPU_COMPILER_BACKEND_PLAN_H
#define NPU_COMPILER_BACKEND_PLAN_H

#include "compiler/backend/core.h"
#include "compiler/backend/recipe.h"

typedef struct npu_plan {
    npu_plan_recipe recipe; /* with what it left open decided, if that came up */
    npu_backend_options options;
    npu_costs costs;
    const npu_ir_graph *graph;
    npu_core_plan *cores;
    uint64_t spill_bytes;
    uint64_t digest; /* the same for plans that do the same blocks at the same estimated cost */
    int64_t least_ocm_bytes; /* a plan for more than this differs only in how early it loads */
    double busy_cycles;      /* of all its arrays, by estimate */
    int64_t resident_bytes;  /* the most that tensors take of an OCM */
    double reloaded_bytes;
    bool is_scheduled;
} npu_plan;

/* Shares out the ops, places the buffers and cuts the blocks. The memo must outlast the plan. */
npu_plan *npu_plan_make(npu_scope *scope, const npu_ir_graph *graph, const npu_plan_recipe *recipe,
                        const npu_backend_options *options, npu_memo *memo);

/* Lists the blocks and orders the loads, unless that is done. Its size grows with the work. */
void npu_plan_schedule(npu_scope *scope, npu_plan *plan);

#endif
