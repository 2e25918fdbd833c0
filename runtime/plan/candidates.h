/* The plans that have been tried for one graph, each made only as far as was needed. Threads may
 * share them. */
#ifndef NPU_RUNTIME_PLAN_CANDIDATES_H
#define NPU_RUNTIME_PLAN_CANDIDATES_H

#include <pthread.h>

#include "compiler/backend/backend.h"
#include "compiler/backend/recipe.h"
#include "runtime/execute/event_cache.h"

typedef enum { NPU_UNPLANNED, NPU_PLANNED, NPU_SCHEDULED, NPU_EMITTED } npu_plan_stage;

typedef struct npu_candidate {
    npu_arena arena;
    npu_plan_recipe recipe;
    _Atomic npu_plan_stage stage;
    npu_error failure; /* why it can get no further, unless its status is NPU_OK */
    struct npu_plan *plan;
    const npu_region_info *regions; /* once they have been asked for */
    npu_program *program;           /* enough for a timing-only run */
    npu_event_cache events;
    struct npu_candidate *next;
} npu_candidate;

typedef struct {
    npu_ir_graph *weights;     /* the graph that makes them */
    const npu_ir_graph *graph; /* that one, or one that skips some of its ops */
    npu_backend_options options;
    /* Guards the making of the graph's weights, if others have that too. Candidates are then kept,
     * since they will be wanted for other hardware. */
    pthread_mutex_t *graph_lock;
    atomic_int choices; /* that have been made among them */
    pthread_mutex_t lock;
    struct npu_memo *memo;
    npu_candidate *first;
} npu_candidates;

/* They last as long as the scope's arena. */
npu_candidates *npu_candidates_new(npu_scope *scope, npu_ir_graph *weights,
                                   const npu_ir_graph *graph, npu_backend_options options,
                                   pthread_mutex_t *graph_lock);

/* The recipe's, which has either reached that stage or failed. Throws only for the host. */
npu_candidate *npu_candidate_at(npu_scope *scope, npu_candidates *all,
                                const npu_plan_recipe *recipe, const npu_hw *hw,
                                npu_plan_stage stage);

/* A copy of a planned one's, for their bounds. */
const npu_region_info *npu_candidate_regions(npu_scope *scope, npu_candidates *all,
                                             npu_candidate *candidate);

/* The caller has no more use for it. */
void npu_candidate_drop(npu_candidates *all, npu_candidate *candidate);

#endif
