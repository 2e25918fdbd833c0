#include "runtime/plan/verdict.h"

static int32_t last_past_length(const npu_generation_settings *generation)
{
    return (int32_t)(generation->stage.tokens == 1 ? generation->stage.capacity - 1
                                                   : generation->stage.last_past);
}

npu_court npu_court_for(const npu_hw *hw, const gpnpu_options *options, bool keeps_events)
{
    return (npu_court){
        hw,
        {.timing_only = true, .poll = options->poll, .poll_user = options->poll_user},
        keeps_events,
        .generates = options->generation.stage.tokens > 0,
        .past_length = last_past_length(&options->generation)};
}

/* Seeded inputs stand for the real ones only where they decide little, and cost little. */
static bool can_be_timed(const npu_program *program)
{
    enum { MOST_DECIDING_MACS = 1 << 26 };
    uint64_t macs = 0;
    for (size_t r = 0; r < program->info.region_count; r++) {
        const npu_region_info *region = &program->info.regions[r];
        macs += region->decides_timing ? region->macs : 0;
        if (region->may_not_end)
            return false;
    }
    return !program->data_dependent && macs <= MOST_DECIDING_MACS;
}

typedef struct {
    const npu_court *court;
    npu_candidate *candidate;
    const npu_execution *verdict;
} hearing;

static void time_program(npu_scope *scope, void *user)
{
    hearing *job = user;
    const npu_court *court = job->court;
    npu_candidate *candidate = job->candidate;
    npu_binding *seeded = NPU_NEW(scope, npu_binding, candidate->program->input_count);
    if (court->generates) {
        const npu_port *past = &candidate->program->inputs[NPU_PAST_LENGTH_PORT];
        seeded[NPU_PAST_LENGTH_PORT].tensor =
            (npu_tensor){past->name, NPU_I32, past->shape,
                         npu_copy(scope, &court->past_length, 1, sizeof(int32_t))};
    }
    npu_execution done = npu_execute(
        scope, &(npu_ready_run){candidate->program, court->hw, seeded, &court->options,
                                .cache = court->keeps_events ? &candidate->events : NULL});
    job->verdict = npu_copy(scope, &done, 1, sizeof done);
}

const npu_execution *npu_verdict_on(npu_scope *scope, npu_arena *arena, const npu_court *court,
                                    npu_candidate *candidate)
{
    hearing job = {court, candidate, NULL};
    if (!can_be_timed(candidate->program))
        return NULL;
    npu_status status = npu_scope_run(arena, scope->err, time_program, &job);
    if (status == NPU_ERR_HOST || status == NPU_ERR_INTERRUPTED)
        npu_check(scope, status);
    return job.verdict;
}
