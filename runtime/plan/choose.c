/* From the plan for the whole hardware, it walks along one axis at a time while that may gain. A
 * bound, and then a forecast, spare most plans the timing model. */
#include "runtime/plan/choose.h"

#include <math.h>

#include "compiler/backend/forecast.h"
#include "hw/bound.h"
#include "runtime/plan/axes.h"

/* A plan must gain this much to replace one for more of the hardware, which moves fewer bytes. */
#define WORTHWHILE 0.996
/* No forecast is so far out. */
#define CERTAIN 0.8
/* A run in which the arrays work longer takes the host a second or more. */
#define MOST_TIMED_CYCLES 1e8
#define NARROW_LOSS 1.04
/* So near its bound, a plan is good enough. */
#define NEAR_BOUND 1.009
/* Plans whose forecasts are nearer than this hardly differ. */
#define ALIKE 0.0005

typedef struct {
    npu_candidate *candidate;
    double forecast;
    bool is_judged; /* then `verdict` has its cycles, unless it cannot be timed */
    npu_arena arena;
    npu_execution *verdict;
} contender;

typedef struct {
    npu_candidates *all;
    const npu_hw *hw;
    gpnpu_options options; /* of a timing-only run */
    bool keeps_events, generates;
    int32_t past_length; /* of a generation's last call */
    contender best, rival;
    /* The plan for fewer cores that lost most narrowly, and by what factor. It may gain more from
     * the later axes than the winner does. */
    npu_plan_recipe second;
    double second_lag;
    contender first; /* the winner, while that is tried */
} contest;

/* ---- Judging ---- */

/* Seeded inputs stand for the real ones only where they decide little, and cost little. */
static bool can_be_timed(const npu_program *program)
{
    for (size_t r = 0; r < program->info.region_count; r++) {
        const npu_region_info *region = &program->info.regions[r];
        if (region->may_not_end || (region->decides_timing && region->macs))
            return false;
    }
    return !program->data_dependent;
}

typedef struct {
    const contest *among;
    contender *judged;
} hearing;

static void time_program(npu_scope *scope, void *user)
{
    const hearing *job = user;
    npu_candidate *candidate = job->judged->candidate;
    npu_binding *seeded = NPU_NEW(scope, npu_binding, candidate->program->input_count);
    if (job->among->generates) {
        const npu_port *past = &candidate->program->inputs[NPU_PAST_LENGTH_PORT];
        seeded[NPU_PAST_LENGTH_PORT].tensor =
            (npu_tensor){past->name, NPU_I32, past->shape,
                         npu_copy(scope, &job->among->past_length, 1, sizeof(int32_t))};
    }
    npu_execution done = npu_execute(
        scope, &(npu_ready_run){candidate->program, job->among->hw, seeded, &job->among->options,
                                .cache = job->among->keeps_events ? &candidate->events : NULL});
    job->judged->verdict = npu_copy(scope, &done, 1, sizeof done);
}

static void judge(npu_scope *scope, const contest *c, contender *one)
{
    if (one->is_judged)
        return;
    one->is_judged = true;
    if (one->candidate->plan->busy_cycles > MOST_TIMED_CYCLES)
        return;
    npu_candidate_at(scope, c->all, &one->candidate->recipe, c->hw, NPU_EMITTED);
    if (one->candidate->stage < NPU_EMITTED) {
        one->forecast = INFINITY;
    } else if (can_be_timed(one->candidate->program)) {
        npu_status status =
            npu_scope_run(&one->arena, scope->err, time_program, &(hearing){c, one});
        if (status == NPU_ERR_HOST || status == NPU_ERR_INTERRUPTED)
            npu_check(scope, status);
    }
}

static double cycles_of(const contender *one)
{
    return one->verdict ? (double)one->verdict->profile.cycles : one->forecast;
}

/* The rival's cycles over the best one's. */
static double compare(npu_scope *scope, contest *c, const npu_plan_axis *along)
{
    double forecast = c->rival.forecast / c->best.forecast;
    if (forecast > along->doubt ||
        c->rival.forecast < CERTAIN * fmin(c->best.forecast, cycles_of(&c->best)) ||
        (fabs(forecast - 1) < ALIKE && !along->is_unforeseen))
        return forecast;
    judge(scope, c, &c->best);
    if (c->best.verdict)
        judge(scope, c, &c->rival);
    return c->rival.verdict ? cycles_of(&c->rival) / cycles_of(&c->best)
                            : c->rival.forecast / c->best.forecast;
}

static void dismiss(contest *c, contender *one)
{
    npu_arena_free(&one->arena);
    if (one->candidate)
        npu_candidate_drop(c->all, one->candidate);
    *one = (contender){0};
}

static void crown_rival(contest *c)
{
    dismiss(c, &c->best);
    c->best = c->rival;
    c->rival = (contender){0};
}

/* ---- The search ---- */

/* A core must earn its place, and so loses a tie. */
static double margin(const contest *c, const npu_plan_recipe *rival)
{
    return rival->structure.num_cores < c->best.candidate->recipe.structure.num_cores ? 1 + 1e-9
                                                                                      : WORTHWHILE;
}

static bool may_gain(npu_scope *scope, contest *c, const npu_plan_recipe *recipe)
{
    npu_hw used = *c->hw;
    used.structure = recipe->structure;
    double bound = npu_bound_cycles(npu_bound_of(
        &used, used.structure.num_cores, c->best.candidate->regions, c->all->graph->regions.count));
    bound += npu_bandwidth_of(c->hw).latency;
    bound *= margin(c, recipe) < 1 ? NEAR_BOUND : 1;
    /* A forecast may be nearer the bound than the plan is. */
    if (bound >= cycles_of(&c->best) && bound * CERTAIN < cycles_of(&c->best))
        judge(scope, c, &c->best);
    return bound < cycles_of(&c->best);
}

/* Along one axis. */
typedef struct {
    uint64_t digest; /* of the plan before */
    double forecast; /* the same */
    int losses;
} trail;

static void note_second(contest *c, double ratio, bool rival_wins)
{
    const npu_plan_recipe *best = &c->best.candidate->recipe, *rival = &c->rival.candidate->recipe;
    if (best->structure.num_cores == rival->structure.num_cores)
        return;
    double lag = rival_wins ? 1 / ratio : ratio;
    c->second_lag /= rival_wins ? ratio : 1;
    const npu_plan_recipe *loser = rival_wins ? best : rival;
    if (loser->structure.num_cores < c->hw->structure.num_cores && lag < c->second_lag) {
        c->second = *loser;
        c->second_lag = lag;
    }
}

static void try_recipe(npu_scope *scope, contest *c, const npu_plan_axis *along,
                       const npu_plan_recipe *recipe, trail *behind)
{
    npu_candidate *candidate = c->rival.candidate =
        npu_candidate_at(scope, c->all, recipe, c->hw, NPU_PLANNED);
    bool wins = false;
    if (candidate->stage >= NPU_PLANNED && candidate->plan->digest == behind->digest &&
        !along->is_unforeseen) {
        behind->losses += !along->passes_repeats;
    } else if (npu_candidate_at(scope, c->all, recipe, c->hw, NPU_SCHEDULED)->stage <
               NPU_SCHEDULED) {
        behind->losses++;
    } else {
        c->rival.forecast = npu_forecast(candidate->plan, c->hw);
        double ratio = compare(scope, c, along);
        wins = ratio < margin(c, recipe);
        note_second(c, ratio, wins);
        bool is_falling = ratio < (along->passes_repeats ? 1 + ALIKE : 1 - ALIKE) ||
                          (along->starts_afar && c->rival.forecast < behind->forecast);
        *behind = (trail){candidate->plan->digest, c->rival.forecast,
                          wins || is_falling ? 0 : behind->losses + 1};
    }
    if (wins)
        crown_rival(c);
    dismiss(c, &c->rival);
}

static void walk(npu_scope *scope, contest *c, const npu_plan_axis *along)
{
    const npu_plan_origin origin = {c->best.candidate->recipe, c->hw, c->all->graph->batch_size,
                                    c->best.candidate->plan->least_ocm_bytes,
                                    c->best.candidate->plan->busy_cycles};
    trail behind = {c->best.candidate->plan->digest, INFINITY, 0};
    for (npu_plan_recipe recipe = origin.recipe; along->step(&recipe, &origin);) {
        bool is_wanted = behind.losses < along->patience ||
                         (along->is_likely && along->is_likely(&recipe, &origin));
        if (is_wanted && may_gain(scope, c, &recipe))
            try_recipe(scope, c, along, &recipe, &behind);
    }
}

/* A user's kernel is built for the hardware as it is, and the forecast knows nothing of it. */
static bool calls_kernels(const npu_ir_graph *graph)
{
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (op->kind == NPU_IR_CALL)
            return true;
    return false;
}

static npu_candidate *require(npu_scope *scope, const contest *c, const npu_plan_recipe *recipe,
                              npu_plan_stage stage)
{
    npu_candidate *candidate = npu_candidate_at(scope, c->all, recipe, c->hw, stage);
    if (candidate->stage < stage)
        npu_throw(scope, candidate->failure.status, "%s", candidate->failure.message);
    return candidate;
}

static void start_from(npu_scope *scope, contest *c, const npu_plan_recipe *recipe,
                       size_t first_axis)
{
    c->best = (contender){.candidate = require(scope, c, recipe, NPU_SCHEDULED)};
    c->best.forecast = npu_forecast(c->best.candidate->plan, c->hw);
    for (size_t i = first_axis; i < npu_plan_axis_count; i++)
        walk(scope, c, &npu_plan_axes[i]);
}

static void try_second(npu_scope *scope, contest *c)
{
    c->first = c->best;
    c->best = (contender){0};
    start_from(scope, c, &c->second, NPU_AXES_OF_ONE_CORE);
    c->rival = c->best;
    c->best = c->first;
    c->first = (contender){0};
    if (compare(scope, c, &npu_plan_axes[NPU_AXES_OF_ONE_CORE - 1]) <
        margin(c, &c->rival.candidate->recipe))
        crown_rival(c);
    dismiss(c, &c->rival);
}

static void hold_contest(npu_scope *scope, contest *c, bool has_rivals)
{
    npu_plan_recipe full = npu_full_recipe(c->hw);
    c->second_lag = INFINITY;
    start_from(scope, c, &full, has_rivals ? 0 : npu_plan_axis_count);
    if (c->second_lag < NARROW_LOSS)
        try_second(scope, c);
    /* One that won by its forecast has no code yet, and may turn out to have none. */
    if (npu_candidate_at(scope, c->all, &c->best.candidate->recipe, c->hw, NPU_EMITTED)->stage <
        NPU_EMITTED) {
        double forecast = c->best.forecast;
        dismiss(c, &c->best);
        c->best = (contender){require(scope, c, &full, NPU_EMITTED), .forecast = forecast};
    }
}

static void end_contest(void *user)
{
    contest *c = user;
    npu_arena_free(&c->best.arena);
    npu_arena_free(&c->rival.arena);
    npu_arena_free(&c->first.arena);
}

static int32_t last_past_length(const npu_generation_settings *generation)
{
    return (int32_t)(generation->stage.tokens == 1 ? generation->stage.capacity - 1
                                                   : generation->stage.last_past);
}

npu_choice npu_choose_plan(npu_scope *scope, npu_candidates *all, const npu_hw *hw,
                           const gpnpu_options *options)
{
    contest *c = NPU_NEW(scope, contest, 1);
    *c = (contest){all,
                   hw,
                   {.timing_only = true, .poll = options->poll, .poll_user = options->poll_user},
                   .keeps_events = all->choices++ > 0,
                   .generates = options->generation.stage.tokens > 0,
                   .past_length = last_past_length(&options->generation)};
    if (!npu_arena_defer(scope->arena, end_contest, c))
        npu_throw_memory(scope);
    hold_contest(scope, c, !options->one_plan && !calls_kernels(all->graph));
    npu_choice choice = {*c->best.candidate->program,
                         c->keeps_events ? &c->best.candidate->events : NULL, c->best.verdict,
                         c->best.forecast};
    choice.program.info.hw = *hw;
    return choice;
}
