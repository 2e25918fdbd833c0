#include "runtime/plan/candidates.h"

#include <stdlib.h>

#include "compiler/backend/memo.h"
#include "compiler/backend/summary.h"

static void empty(npu_candidate *candidate)
{
    npu_recording_free(&candidate->events.recording);
    npu_arena_free(&candidate->arena);
    *candidate = (npu_candidate){.recipe = candidate->recipe, .next = candidate->next};
}

static void free_candidates(void *user)
{
    npu_candidates *all = user;
    for (npu_candidate *candidate; (candidate = all->first); free(candidate)) {
        all->first = candidate->next;
        empty(candidate);
    }
}

npu_candidates *npu_candidates_new(npu_scope *scope, npu_ir_graph *weights,
                                   const npu_ir_graph *graph, npu_backend_options options,
                                   pthread_mutex_t *graph_lock)
{
    npu_candidates *all = NPU_NEW(scope, npu_candidates, 1);
    *all = (npu_candidates){weights,
                            graph,
                            options,
                            graph_lock,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .memo = npu_memo_new(scope)};
    if (!npu_arena_defer(scope->arena, free_candidates, all))
        npu_throw_memory(scope);
    return all;
}

typedef struct {
    npu_candidates *all;
    npu_candidate *candidate;
    const npu_hw *hw;
} advance;

static void attach_timing_weights(npu_scope *scope, void *user)
{
    const advance *job = user;
    npu_backend_attach_timing_weights(scope, job->candidate->program, job->all->weights);
}

static void emit(npu_scope *scope, advance *job)
{
    pthread_mutex_t *lock = job->all->graph_lock;
    job->candidate->program = npu_backend_emit(scope, job->candidate->plan, job->hw);
    if (lock)
        pthread_mutex_lock(lock);
    npu_status status = npu_scope_try(scope, attach_timing_weights, job);
    if (lock)
        pthread_mutex_unlock(lock);
    npu_check(scope, status);
}

static void take_next_step(npu_scope *scope, void *user)
{
    advance *job = user;
    npu_candidate *candidate = job->candidate;
    if (candidate->stage == NPU_UNPLANNED) {
        candidate->plan = npu_plan_make(scope, job->all->graph, &candidate->recipe,
                                        &job->all->options, job->all->memo);
    } else if (candidate->stage == NPU_PLANNED) {
        npu_plan_schedule(scope, candidate->plan);
    } else {
        emit(scope, job);
    }
    candidate->stage++;
}

static npu_candidate *find_or_add(npu_candidates *all, const npu_plan_recipe *recipe)
{
    npu_candidate **link = &all->first;
    while (*link && !npu_same_recipe(&(*link)->recipe, recipe))
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->recipe = *recipe;
    return *link;
}

npu_candidate *npu_candidate_at(npu_scope *scope, npu_candidates *all,
                                const npu_plan_recipe *recipe, const npu_hw *hw,
                                npu_plan_stage stage)
{
    pthread_mutex_lock(&all->lock);
    npu_candidate *candidate = find_or_add(all, recipe);
    while (candidate && candidate->stage < stage && !candidate->failure.status)
        npu_scope_run(&candidate->arena, &candidate->failure, take_next_step,
                      &(advance){all, candidate, hw});
    bool host_failed = candidate && candidate->failure.status == NPU_ERR_HOST;
    pthread_mutex_unlock(&all->lock);
    if (!candidate)
        npu_throw_memory(scope);
    if (host_failed)
        npu_throw(scope, NPU_ERR_HOST, "%s", candidate->failure.message);
    return candidate;
}

static void find_regions(npu_scope *scope, void *user)
{
    npu_candidate *candidate = user;
    if (candidate->regions)
        return;
    const npu_ir_graph *graph = candidate->plan->graph;
    const npu_region_info *all = npu_plan_regions(scope, candidate->plan);
    /* A layer that is skipped has its regions, but no ops. */
    npu_region_info *worked = NPU_NEW(scope, npu_region_info, graph->regions.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        worked[op->region] = all[op->region];
    candidate->regions = worked;
}

const npu_region_info *npu_candidate_regions(npu_scope *scope, npu_candidates *all,
                                             npu_candidate *candidate)
{
    pthread_mutex_lock(&all->lock);
    npu_status status = npu_scope_run(&candidate->arena, scope->err, find_regions, candidate);
    pthread_mutex_unlock(&all->lock);
    npu_check(scope, status);
    return npu_copy(scope, candidate->regions, all->graph->regions.count, sizeof(npu_region_info));
}

void npu_candidate_drop(npu_candidates *all, npu_candidate *candidate)
{
    if (!all->graph_lock)
        empty(candidate);
}
