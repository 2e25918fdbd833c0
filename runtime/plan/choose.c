/* A best-first search from the plan for the whole hardware. A plan that wins, or loses narrowly,
 * has its neighbours tried. A bound, and then a forecast, spare most of them the timing model. */
#include "runtime/plan/choose.h"

#include <math.h>

#include "compiler/backend/forecast.h"
#include "hw/bound.h"
#include "runtime/plan/axes.h"
#include "runtime/plan/verdict.h"

/* A plan must gain this much to replace one for more of the hardware, which moves fewer bytes. */
#define WORTHWHILE 0.996
/* No forecast is so far out. */
#define CERTAIN 0.8
/* A run in which the arrays work longer takes the host a second or more. */
#define MOST_TIMED_CYCLES 1e8
/* A DRAM device is timed a request at a time, so this much takes a tenth of one. */
#define MOST_TIMED_DRAM_BYTES 2e8
/* The neighbours of a plan that loses by less may still win. */
#define NARROW_LOSS 1.02
/* The least doubt of a forecast, in a short run. */
#define SHORT_RUN_DOUBT 1.03
/* A run that outlasts its forecast by more has met some trouble of its own. */
#define USUAL_ERROR 1.15
/* So near its bound, a plan is good enough. */
#define NEAR_BOUND 1.009
/* Plans whose forecasts are nearer than this hardly differ. */
#define ALIKE 0.0005

/* Once the plans have had so many blocks in all, only the best has its neighbours tried. */
enum { MOST_TRIES = 48, MOST_BLOCKS_TO_STRAY = 4000 };

/* What is remembered of a plan. */
typedef struct {
    npu_plan_origin origin;
    uint64_t digest;
    double forecast;    /* INFINITY if it could not be made */
    double cycles;      /* by the timing model, or 0 */
    unsigned open_axes; /* along which its neighbours are still to be tried */
} attempt;

typedef struct {
    attempt *tried;
    npu_candidate *candidate;
    bool is_judged;
    npu_arena arena;
    const npu_execution *verdict;
} contender;

typedef struct {
    npu_candidates *all;
    npu_court court;
    contender best, rival;
    attempt attempts[MOST_TRIES];
    size_t count, blocks;           /* in all of them */
    const npu_region_info *regions; /* of the first */
} contest;

/* ---- Judging ---- */

static bool is_too_long(const contest *c, const contender *one)
{
    const npu_hw *hw = c->court.hw;
    return one->candidate->plan->busy_cycles > MOST_TIMED_CYCLES ||
           (npu_hw_has_dram(hw) &&
            one->tried->forecast * npu_bandwidth_of(hw).read > MOST_TIMED_DRAM_BYTES);
}

static void judge(npu_scope *scope, const contest *c, contender *one)
{
    npu_candidate *candidate = one->candidate;
    if (one->is_judged || is_too_long(c, one))
        return;
    one->is_judged = true;
    npu_candidate_at(scope, c->all, &candidate->recipe, c->court.hw, NPU_EMITTED);
    if (candidate->stage < NPU_EMITTED) {
        one->tried->forecast = INFINITY;
        return;
    }
    one->verdict = npu_verdict_on(scope, &one->arena, &c->court, candidate);
    one->tried->cycles = one->verdict ? (double)one->verdict->profile.cycles : 0;
}

static double cycles_of(const attempt *one)
{
    return one->cycles ? one->cycles : one->forecast;
}

/* Its cycles over the other's. */
static double lag_of(const attempt *one, const attempt *other)
{
    return one->cycles && other->cycles ? one->cycles / other->cycles
                                        : one->forecast / other->forecast;
}

static bool may_surprise(const attempt *from, const npu_plan_axis *along)
{
    return along->is_unforeseen && from->origin.is_short;
}

/* Whether only the timing model can tell if the rival is faster. */
static bool is_in_doubt(npu_scope *scope, contest *c, const attempt *from,
                        const npu_plan_axis *along)
{
    const attempt *best = c->best.tried;
    double forecast = c->rival.tried->forecast;
    if (forecast < CERTAIN * fmin(best->forecast, cycles_of(best)))
        return false;
    double doubt = from->origin.is_short ? fmax(along->doubt, SHORT_RUN_DOUBT) : along->doubt;
    if (forecast <= doubt * best->forecast)
        return true;
    /* A forecast misses some of the plan's troubles, which the rival may not have. */
    if (along->reshapes_kernels && forecast * CERTAIN < best->forecast)
        judge(scope, c, &c->best);
    return forecast * (along->reshapes_kernels ? 1 : USUAL_ERROR) < best->cycles;
}

static void dismiss(contest *c, contender *one)
{
    npu_arena_free(&one->arena);
    if (one->candidate)
        npu_candidate_drop(c->all, one->candidate);
    *one = (contender){0};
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
    npu_hw used = *c->court.hw;
    used.structure = recipe->structure;
    double bound = npu_bound_cycles(
        npu_bound_of(&used, used.structure.num_cores, c->regions, c->all->graph->regions.count));
    bound += npu_bandwidth_of(&used).latency;
    bound *= margin(c, recipe) < 1 ? NEAR_BOUND : 1;
    /* So near the bound, a forecast's error decides. */
    if (bound * CERTAIN < cycles_of(c->best.tried) &&
        cycles_of(c->best.tried) < bound * NARROW_LOSS)
        judge(scope, c, &c->best);
    return bound < cycles_of(c->best.tried);
}

static contender enter(npu_scope *scope, contest *c, const npu_plan_recipe *recipe)
{
    attempt *tried = &c->attempts[c->count++];
    *tried = (attempt){.origin.recipe = *recipe, .forecast = INFINITY};
    return (contender){
        tried, .candidate = npu_candidate_at(scope, c->all, recipe, c->court.hw, NPU_PLANNED)};
}

static bool foresee(npu_scope *scope, contest *c, const contender *one)
{
    npu_candidate *candidate = one->candidate;
    npu_candidate_at(scope, c->all, &candidate->recipe, c->court.hw, NPU_SCHEDULED);
    if (candidate->stage < NPU_SCHEDULED)
        return false;
    for (int core = 0; core < candidate->recipe.structure.num_cores; core++)
        c->blocks += candidate->plan->cores[core].schedule.tasks.count;
    double forecast = npu_forecast(candidate->plan, npu_bandwidth_of(c->court.hw));
    *one->tried =
        (attempt){npu_origin_of(candidate->plan, c->court.hw, forecast), candidate->plan->digest,
                  forecast, .open_axes = (1u << npu_plan_axis_count) - 1};
    return true;
}

static const attempt *find_attempt(const contest *c, const npu_plan_recipe *recipe)
{
    for (const attempt *one = c->attempts; one < c->attempts + c->count; one++)
        if (npu_same_recipe(&one->origin.recipe, recipe))
            return one;
    return NULL;
}

static const attempt *find_twin(const contest *c, const npu_candidate *candidate)
{
    for (size_t i = 0; candidate->stage >= NPU_PLANNED && i < c->count; i++)
        if (c->attempts[i].digest == candidate->plan->digest)
            return &c->attempts[i];
    return NULL;
}

static const attempt *try_recipe(npu_scope *scope, contest *c, const attempt *from, size_t axis,
                                 const npu_plan_recipe *recipe)
{
    const npu_plan_axis *along = &npu_plan_axes[axis];
    c->rival = enter(scope, c, recipe);
    attempt *tried = c->rival.tried;
    const attempt *twin = may_surprise(from, along) ? NULL : find_twin(c, c->rival.candidate);
    if (twin) {
        *tried = *twin;
        tried->origin.recipe = *recipe;
    } else if (foresee(scope, c, &c->rival) && !may_surprise(from, along) &&
               !along->reshapes_kernels && fabs(tried->forecast / from->forecast - 1) < ALIKE) {
        tried->cycles = from->cycles;
    } else if (is_in_doubt(scope, c, from, along)) {
        judge(scope, c, &c->best);
        if (c->best.verdict)
            judge(scope, c, &c->rival);
    }
    if (!twin && lag_of(tried, c->best.tried) < margin(c, recipe)) {
        dismiss(c, &c->best);
        c->best = c->rival;
        c->rival = (contender){0};
    } else if (twin || fabs(lag_of(tried, from) - 1) < 1 - WORTHWHILE || along->leads_nowhere) {
        /* Its other neighbours are like those of the plan that it came from. */
        bool is_same = may_surprise(from, along) && tried->cycles == from->cycles;
        tried->open_axes = along->reshapes_kernels || is_same ? 0 : 1u << axis;
    }
    dismiss(c, &c->rival);
    return tried;
}

static void try_neighbours(npu_scope *scope, contest *c, const attempt *from, size_t axis)
{
    const npu_plan_axis *along = &npu_plan_axes[axis];
    double before = INFINITY;
    for (int n = 0, rises = 0; c->count < MOST_TRIES; n++) {
        npu_plan_recipe recipe = from->origin.recipe;
        if (!along->neighbour(&recipe, &from->origin, n))
            return;
        const attempt *tried = find_attempt(c, &recipe);
        bool is_wanted = !rises || rises < along->patience ||
                         (along->is_likely && along->is_likely(&recipe, &from->origin));
        if (!tried && is_wanted && may_gain(scope, c, &recipe))
            tried = try_recipe(scope, c, from, axis, &recipe);
        if (!tried)
            continue;
        rises = tried == c->best.tried || tried->forecast < before ? 0 : rises + 1;
        before = tried->forecast;
    }
}

static attempt *most_promising(contest *c)
{
    if (c->blocks > MOST_BLOCKS_TO_STRAY)
        return c->best.tried->open_axes ? c->best.tried : NULL;
    attempt *found = NULL;
    double least = NARROW_LOSS;
    for (attempt *one = c->attempts; one < c->attempts + c->count; one++) {
        double lag = fmin(lag_of(one, c->best.tried), one->forecast / c->best.tried->forecast);
        if (one->open_axes && lag < least) {
            found = one;
            least = lag;
        }
    }
    return found;
}

static void search(npu_scope *scope, contest *c)
{
    for (attempt *from; (from = most_promising(c));) {
        size_t axis = (size_t)__builtin_ctz(from->open_axes);
        from->open_axes &= from->open_axes - 1;
        try_neighbours(scope, c, from, axis);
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
    npu_candidate *candidate = npu_candidate_at(scope, c->all, recipe, c->court.hw, stage);
    if (candidate->stage < stage)
        npu_throw(scope, candidate->failure.status, "%s", candidate->failure.message);
    return candidate;
}

static void hold_contest(npu_scope *scope, contest *c, bool has_rivals)
{
    npu_plan_recipe full = npu_full_recipe(c->court.hw);
    require(scope, c, &full, NPU_SCHEDULED);
    c->best = enter(scope, c, &full);
    foresee(scope, c, &c->best);
    if (has_rivals) {
        c->regions = npu_candidate_regions(scope, c->all, c->best.candidate);
        search(scope, c);
    }
    /* One that won by its forecast has no code yet, and may turn out to have none. */
    if (npu_candidate_at(scope, c->all, &c->best.candidate->recipe, c->court.hw, NPU_EMITTED)
            ->stage < NPU_EMITTED) {
        dismiss(c, &c->best);
        c->best = (contender){c->attempts, .candidate = require(scope, c, &full, NPU_EMITTED)};
    }
}

static void end_contest(void *user)
{
    contest *c = user;
    npu_arena_free(&c->best.arena);
    npu_arena_free(&c->rival.arena);
}

npu_choice npu_choose_plan(npu_scope *scope, npu_candidates *all, const npu_hw *hw,
                           const gpnpu_options *options)
{
    contest *c = NPU_NEW(scope, contest, 1);
    c->all = all;
    c->court = npu_court_for(hw, options, all->choices++ > 0);
    if (!npu_arena_defer(scope->arena, end_contest, c))
        npu_throw_memory(scope);
    hold_contest(scope, c, !options->one_plan && !calls_kernels(all->graph));
    npu_choice choice = {*c->best.candidate->program,
                         c->court.keeps_events ? &c->best.candidate->events : NULL, c->best.verdict,
                         c->best.tried->forecast, &c->best.candidate->recipe};
    choice.program.info.hw = *hw;
    return choice;
}
