#include "explore/search.h"

#include <float.h>
#include <math.h>
#include <time.h>

#include "explore/clerk.h"
#include "explore/search/prospects.h"

enum { MOST_AT_ONCE = 16, MOST_PLANS_KEPT = 2 * MOST_AT_ONCE };

typedef struct searcher searcher;

typedef struct {
    const searcher *search;
    size_t point;
    npu_point_result result;
    npu_status status;
    npu_error err;
} trial;

struct searcher {
    gpnpu_sweep *sweep;
    const npu_known_points *known;
    gpnpu_sweep_listener *listener;
    void *user;
    npu_search_space space;
    npu_prospects *prospects;
    npu_clerk *clerk;
    time_t filed_at;

    npu_point_plan *plans;
    bool *is_compiled;
    size_t kept[MOST_PLANS_KEPT], kept_count; /* the plans that are, the latest used last */
    trial trials[MOST_AT_ONCE];
    size_t trial_count;
};

/* ---- Before any simulation ---- */

static size_t add_axes(npu_scope *scope, npu_search_space *space, const npu_sweep_axes *axes,
                       size_t stride)
{
    for (size_t i = axes->count; i--; stride *= axes->items[i].values.count)
        npu_space_add_axis(scope, space, axes->items[i].key, axes->items[i].values, stride);
    return stride;
}

static void map_space(npu_scope *scope, searcher *s)
{
    const gpnpu_sweep *sweep = s->sweep;
    npu_search_space *space = &s->space;
    space->point_count = sweep->point_count;
    space->places = NPU_NEW(scope, float, sweep->point_count *NPU_PLACE_SIZE);
    size_t stride =
        add_axes(scope, space, &sweep->option_axes, add_axes(scope, space, &sweep->axes, 1));
    npu_space_add_axis(scope, space, NULL, (npu_strings){NULL, sweep->opened.count}, stride);
    space->plan_of = NPU_NEW(scope, size_t, sweep->point_count);
    size_t plan = 0;
    for (size_t i = 0; i < sweep->point_count; i++) {
        plan += i && !npu_points_share_program(sweep->by_plan[i - 1], sweep->by_plan[i]);
        space->plan_of[sweep->by_plan[i] - sweep->points] = plan;
    }
    space->plan_count = plan + 1;
    s->plans = NPU_NEW(scope, npu_point_plan, plan + 1);
    s->is_compiled = NPU_NEW(scope, bool, plan + 1);
    for (size_t i = 0; i <= plan; i++)
        s->plans[i] = (npu_point_plan){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 1; i < sweep->point_count; i++)
        if (npu_points_share_program(sweep->by_plan[i - 1], sweep->by_plan[i]))
            s->plans[space->plan_of[sweep->by_plan[i] - sweep->points]].is_shared = true;
}

static const npu_search_goal *read_goal(npu_scope *scope, const gpnpu_sweep *sweep)
{
    npu_search_goal *goal = NPU_NEW(scope, npu_search_goal, 1);
    *goal = (npu_search_goal){npu_read_figure(scope, sweep->goal), sweep->maximizes,
                              .limits = npu_read_limits(scope, sweep->where)};
    for (size_t i = 0; i < sweep->opened.count; i++)
        goal->has_workload |= sweep->opened.items[i]->workload != NULL;
    for (const npu_limit *limit = goal->limits.items; limit != NPU_END(goal->limits); limit++)
        if (!limit->test)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a search cannot use \"%s\", which needs a stored run; limit its figures "
                      "and hardware",
                      limit->text);
    return goal;
}

static void describe_points(npu_scope *scope, searcher *s)
{
    const gpnpu_sweep *sweep = s->sweep;
    npu_grid_walk walk = npu_grid_walk_of(scope, sweep);
    npu_record chip = {0};
    npu_phrase node = {0};
    for (size_t i = 0; i < sweep->point_count; i++) {
        npu_hw before = chip.hw;
        float *facts = npu_space_place(&s->space, i) + s->space.axis_count;
        facts[0] = facts[1] = facts[2] = NAN;
        if (npu_grid_walk_to(&chip.hw, &walk, &sweep->points[i], scope->err) != NPU_OK) {
            chip.hw = before;
            continue;
        }
        if (chip.hw.process_nm != before.process_nm)
            node = npu_phrase_of("%dnm", (int)chip.hw.process_nm);
        if (chip.hw.structure.array_size != before.structure.array_size)
            chip.product = npu_hw_product(&chip.hw);
        chip.process_node = node.text;
        chip.dram = npu_dram_name(&chip.hw.dram);
        facts[0] = logf((float)npu_record_chip(&chip, sweep->options.coefficients) + FLT_MIN);
        facts[1] = logf((float)chip.metrics.supply_volts + FLT_MIN);
        facts[2] = logf((float)chip.metrics.area_mm2 + FLT_MIN);
        npu_prospects_describe(s->prospects, i, &chip);
        if (chip.hw.ext_background_gbps > 0)
            npu_space_drop_proportions(&s->space);
    }
    npu_space_scale_facts(&s->space);
}

/* ---- A round ---- */

static void keep_plan(searcher *s, size_t plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->kept_count; i++) {
        bool is_evicted = !i && !s->is_compiled[plan] && s->kept_count == MOST_PLANS_KEPT;
        if (is_evicted) {
            npu_point_plan_release(&s->plans[s->kept[i]]);
            s->is_compiled[s->kept[i]] = false;
        } else if (s->kept[i] != plan) {
            s->kept[kept++] = s->kept[i];
        }
    }
    s->kept[kept] = plan;
    s->kept_count = kept + 1;
    s->is_compiled[plan] = true;
}

static void *run_trial(void *user)
{
    trial *t = user;
    const searcher *s = t->search;
    locale_t previous = npu_enter_c_locale();
    t->status = npu_evaluate_point(&t->result, s->sweep, &s->plans[s->space.plan_of[t->point]],
                                   s->known, &t->err);
    npu_leave_c_locale(previous);
    return NULL;
}

/* One that gets no thread runs on this one. */
static void run_trials(searcher *s)
{
    pthread_t threads[MOST_AT_ONCE];
    size_t started = 0;
    for (size_t i = s->trial_count; i--;)
        if (i && pthread_create(&threads[started], NULL, run_trial, &s->trials[i]) == 0)
            started++;
        else
            run_trial(&s->trials[i]);
    while (started)
        pthread_join(threads[--started], NULL);
}

static void learn(npu_scope *scope, void *user)
{
    const trial *t = user;
    const searcher *s = t->search;
    npu_record record = t->result.record;
    int64_t id = (int64_t)record.id;
    if (id && !record.error)
        npu_check(scope,
                  npu_store_read(&(npu_record *){&record}, s->clerk->known_in,
                                 &(npu_query){&id, 1, .summary = true}, scope->arena, scope->err));
    npu_prospects_learn(s->prospects, t->point, &record);
    size_t plan = s->space.plan_of[t->point];
    if (s->plans[plan].failure)
        npu_prospects_drop_plan(s->prospects, plan);
}

static void tell(const searcher *s, bool is_over)
{
    gpnpu_sweep_progress progress = s->clerk->progress;
    npu_search_standing standing = npu_prospects_standing(s->prospects);
    size_t left = standing.plausible < standing.estimated ? standing.plausible : standing.estimated;
    progress.done += s->clerk->batch_count;
    progress.total = progress.done + (is_over ? 0 : left);
    progress.grid = s->sweep->point_count;
    progress.estimated = standing.estimated;
    if (s->listener)
        s->listener(&progress, s->user);
}

static void file_results(npu_scope *scope, searcher *s)
{
    npu_check(scope, npu_clerk_file(s->clerk, scope->err));
    if (s->clerk->store_failure.status == NPU_ERR_INTERRUPTED)
        npu_throw(scope, NPU_ERR_INTERRUPTED, "%s", s->clerk->store_failure.message);
    s->filed_at = time(NULL);
}

static void play_round(npu_scope *scope, searcher *s, const size_t *points)
{
    for (size_t i = 0; i < s->trial_count; i++) {
        s->trials[i] = (trial){s, points[i], .result.point = &s->sweep->points[points[i]]};
        keep_plan(s, s->space.plan_of[points[i]]);
    }
    run_trials(s);
    const npu_error *failure = NULL;
    for (trial *t = s->trials; t < s->trials + s->trial_count; t++) {
        if (t->status == NPU_OK)
            t->status = npu_scope_run(NULL, &t->err, learn, t);
        if (t->status == NPU_OK) {
            s->clerk->batch[s->clerk->batch_count++] = t->result;
        } else {
            npu_arena_free(&t->result.arena);
            failure = &t->err;
        }
    }
    if (failure)
        npu_throw(scope, failure->status, "%s", failure->message);
    if (s->clerk->batch_count + MOST_AT_ONCE > NPU_CLERK_BATCH || time(NULL) != s->filed_at) {
        file_results(scope, s);
        tell(s, false);
    }
}

static void search(npu_scope *scope, void *user)
{
    searcher *s = user;
    size_t points[MOST_AT_ONCE], jobs = s->sweep->jobs;
    size_t most = !jobs ? 1 : jobs < MOST_AT_ONCE ? jobs : MOST_AT_ONCE;
    const gpnpu_options *options = &s->sweep->options;
    while ((s->trial_count = npu_prospects_choose(s->prospects, points, most, s->is_compiled))) {
        if (options->poll && options->poll(options->poll_user))
            npu_throw(scope, NPU_ERR_INTERRUPTED, "the sweep was interrupted");
        play_round(scope, s, points);
    }
}

void npu_sweep_search(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                      const npu_known_points *known, gpnpu_sweep_listener *listener, void *user)
{
    searcher *s = NPU_NEW(scope, searcher, 1);
    *s = (searcher){sweep,
                    known,
                    listener,
                    user,
                    .clerk = npu_clerk_new(scope, sweep, store),
                    .filed_at = time(NULL)};
    map_space(scope, s);
    s->prospects = npu_prospects_new(scope, &s->space, read_goal(scope, sweep));
    describe_points(scope, s);
    npu_status status = npu_scope_try(scope, search, s);
    for (size_t i = 0; i < s->kept_count; i++)
        npu_point_plan_release(&s->plans[s->kept[i]]);
    npu_error failure = *scope->err;
    file_results(scope, s);
    tell(s, status == NPU_OK);
    size_t best = npu_prospects_standing(s->prospects).best;
    sweep->best = best == SIZE_MAX ? NULL : &sweep->points[best];
    *scope->err = status != NPU_OK ? failure : s->clerk->store_failure;
    npu_check(scope, scope->err->status);
}
