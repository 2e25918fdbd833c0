/* A job that meets no other takes what it took alone. Jobs that overlap are replayed together by
 * the timing model, where they share external memory. */
#include "runs/workload/schedule.h"

#include <math.h>

#include "base/math.h"
#include "runs/workload/residency.h"
#include "sim/timing/timing.h"

/* In one window. A call that may be replayed costs far more than a job that is only placed. */
enum { MOST_JOBS = 4096, MOST_REPLAYS = 512 };

typedef struct {
    size_t next; /* the number of its oldest job that has not started */
    bool is_running;
    npu_scheduled_job job; /* that is running */
    npu_reload reload;
    size_t calls_begun;
    npu_job_cost cost;
} task_state;

typedef struct {
    npu_scope *scope;
    const npu_periodic_task *tasks;
    size_t count;
    const npu_hw *hw;
    const gpnpu_options *options;
    npu_residency *residency;
    npu_timing *timing; /* while any contended job runs */
    int64_t origin;     /* its cycle 0 */

    npu_job_schedule result;
    task_state *states;
    int64_t now;
    size_t counted_left; /* the jobs of the window that have not ended */
    double spare;        /* what is left of the budget for jobs that arrive after it */
} dispatcher;

bool npu_task_can_contend(const npu_periodic_task *tasks, size_t count, size_t which)
{
    for (size_t i = 0; i < count; i++)
        if (!(tasks[i].cores & tasks[which].cores))
            return true;
    return false;
}

/* ---- The window ---- */

static double budget_share(const npu_periodic_task *task)
{
    return task->call_count ? (double)task->call_count / MOST_REPLAYS : 1.0 / MOST_JOBS;
}

static bool is_whole(double periods)
{
    return fabs(periods - round(periods)) < 1e-6;
}

/* The hyperperiod, or else the most that the budget allows. */
static void choose_window(dispatcher *d)
{
    double longest = 0, share_per_cycle = 0;
    for (size_t i = 0; i < d->count; i++) {
        longest = fmax(longest, d->tasks[i].period);
        share_per_cycle += budget_share(&d->tasks[i]) / d->tasks[i].period;
    }
    npu_job_schedule *result = &d->result;
    result->window = 1 / share_per_cycle;
    for (int n = 1; n * longest * share_per_cycle <= 1 && !result->repeats; n++) {
        result->window = n * longest;
        result->repeats = true;
        for (size_t i = 0; i < d->count; i++)
            result->repeats &= is_whole(result->window / d->tasks[i].period);
    }
}

static size_t counted_jobs(const dispatcher *d, size_t task)
{
    return (size_t)fmax(1, ceil(d->result.window / d->tasks[task].period - 1e-6));
}

/* Later jobs do not count, but are in the way of those that do. INT64_MAX if none is to come. */
static int64_t next_arrival(const dispatcher *d, size_t task)
{
    size_t next = d->states[task].next;
    if (next >= counted_jobs(d, task) && d->spare <= 0)
        return INT64_MAX;
    return llround(fmin((double)next * d->tasks[task].period, 0x1p62));
}

/* ---- One job ---- */

static void add_cost(npu_job_cost *sum, const npu_job_cost *more)
{
    sum->cycles += more->cycles;
    npu_add_region_profile(&sum->total, &more->total);
}

/* False if it has made them all. */
static bool begin_call(dispatcher *d, size_t which)
{
    const npu_periodic_task *task = &d->tasks[which];
    task_state *state = &d->states[which];
    npu_recorded_call call = {state->reload.events, 1};
    if (!call.events && state->calls_begun == task->call_count)
        return false;
    if (!call.events)
        call = task->calls[state->calls_begun++];
    state->reload.events = NULL;
    npu_check(d->scope, npu_timing_start(d->timing, task->cores, d->now - d->origin, call.events,
                                         call.region_count, d->scope->err));
    return true;
}

static bool meets_another(const dispatcher *d, size_t which, int64_t end)
{
    for (size_t i = 0; i < d->count; i++)
        if (!(d->tasks[i].cores & d->tasks[which].cores) &&
            (d->states[i].is_running || next_arrival(d, i) < end))
            return true;
    return false;
}

static void start_job(dispatcher *d, size_t which)
{
    const npu_periodic_task *task = &d->tasks[which];
    task_state *state = &d->states[which];
    state->reload = npu_residency_switch(d->residency, which);
    state->cost = task->alone;
    if (state->reload.bytes)
        add_cost(&state->cost, &(npu_job_cost){state->reload.cycles, *state->reload.total});
    state->job = (npu_scheduled_job){which, next_arrival(d, which), d->now,
                                     .end = d->now + state->cost.cycles};
    state->is_running = true;
    if (state->next++ >= counted_jobs(d, which))
        d->spare -= budget_share(task);
    if (!meets_another(d, which, state->job.end))
        return;
    if (!d->timing) {
        npu_check(d->scope, npu_timing_create(&d->timing, d->hw, 1, false, d->scope->err));
        d->origin = d->now;
    }
    state->job.contended = true;
    state->job.end = INT64_MAX;
    state->cost = (npu_job_cost){0};
    state->calls_begun = 0;
    begin_call(d, which);
}

static void end_job(dispatcher *d, size_t which)
{
    task_state *state = &d->states[which];
    state->is_running = false;
    state->job.end = d->now;
    if (state->next > counted_jobs(d, which))
        return;
    d->counted_left--;
    npu_task_totals *totals = &d->result.totals[which];
    int64_t response = d->now - state->job.arrival;
    state->cost.cycles = d->now - state->job.start;
    add_cost(&totals->cost, &state->cost);
    totals->jobs++;
    totals->missed += (double)response > d->tasks[which].deadline;
    totals->worst_response = npu_max(totals->worst_response, response);
    totals->reload_bytes += state->reload.bytes;
    size_t place = d->result.jobs.count;
    NPU_PUSH(d->scope, &d->result.jobs, state->job);
    for (npu_scheduled_job *jobs = d->result.jobs.items;
         place && jobs[place - 1].start > state->job.start; place--) {
        jobs[place] = jobs[place - 1];
        jobs[place - 1] = state->job;
    }
}

/* ---- All of them ---- */

/* A job that must wait for some of its cores keeps the others from any with a later deadline. */
static void dispatch(dispatcher *d)
{
    uint64_t taken = 0, considered = 0;
    for (size_t i = 0; i < d->count; i++)
        taken |= d->states[i].is_running ? d->tasks[i].cores : 0;
    for (;;) {
        size_t first = d->count;
        double earliest = INFINITY;
        for (size_t i = 0; i < d->count; i++) {
            int64_t arrival = next_arrival(d, i);
            double due = round((double)arrival + d->tasks[i].deadline);
            if (!(considered >> i & 1) && arrival <= d->now && due < earliest) {
                earliest = due;
                first = i;
            }
        }
        if (first == d->count)
            return;
        considered |= 1ULL << first;
        if (!(d->tasks[first].cores & taken))
            start_job(d, first);
        taken |= d->tasks[first].cores;
    }
}

/* Ends every call that ends in the same cycle, so that all those cores are free at once. */
static void advance_timing(dispatcher *d, int64_t limit)
{
    for (npu_program_end end = {.found = true}; end.found; limit = d->now) {
        npu_check(d->scope,
                  npu_timing_advance(d->timing, limit == INT64_MAX ? limit : limit - d->origin,
                                     &end, d->scope->err));
        d->now = end.found ? d->origin + end.cycle : limit;
        for (size_t i = 0; end.found && i < d->count; i++) {
            if (!d->states[i].is_running || !(d->tasks[i].cores >> end.core & 1))
                continue;
            npu_add_region_profile(&d->states[i].cost.total, &end.total);
            if (!begin_call(d, i))
                end_job(d, i);
        }
    }
    for (size_t i = 0; i < d->count; i++)
        if (d->states[i].is_running)
            return;
    npu_timing_free(d->timing);
    d->timing = NULL;
}

static void advance(dispatcher *d)
{
    int64_t limit = INT64_MAX;
    for (size_t i = 0; i < d->count; i++) {
        int64_t arrival = next_arrival(d, i);
        limit = npu_min(limit, arrival > d->now ? arrival : INT64_MAX);
        limit = npu_min(limit, d->states[i].is_running ? d->states[i].job.end : INT64_MAX);
    }
    if (d->timing) {
        if (d->options->poll && d->options->poll(d->options->poll_user))
            npu_throw(d->scope, NPU_ERR_INTERRUPTED, "the run was interrupted");
        advance_timing(d, limit);
        return;
    }
    d->now = limit;
    for (size_t i = 0; i < d->count; i++)
        if (d->states[i].is_running && d->states[i].job.end == d->now)
            end_job(d, i);
}

static void run_window(dispatcher *d)
{
    npu_timing_free(d->timing);
    d->timing = NULL;
    d->states = NPU_NEW(d->scope, task_state, d->count);
    d->result.totals = NPU_NEW(d->scope, npu_task_totals, d->count);
    d->result.jobs.count = d->counted_left = 0;
    d->now = 0;
    d->spare = 1;
    for (size_t i = 0; i < d->count; i++)
        d->counted_left += counted_jobs(d, i);
    while (d->counted_left) {
        dispatch(d);
        advance(d);
    }
}

static bool is_overloaded(const dispatcher *d)
{
    double loads[NPU_MAX_CORES] = {0}, most = 0;
    for (size_t i = 0; i < d->count; i++)
        for (int core = 0; core < NPU_MAX_CORES; core++)
            if (d->tasks[i].cores >> core & 1)
                most = fmax(most, loads[core] += (double)d->result.totals[i].cost.cycles);
    return most > d->result.window;
}

static void run_windows(npu_scope *scope, void *user)
{
    enum { WINDOWS_WITH_BACKLOG = 4 };
    dispatcher *d = user;
    d->residency = npu_residency_new(scope, d->tasks, d->count, d->hw);
    choose_window(d);
    bool keeps_weights = false;
    for (size_t i = 0; i < d->count; i++)
        keeps_weights |= d->tasks[i].kept_bytes > 0;
    /* The first finds the OCM empty, as no later one does. */
    if (keeps_weights)
        run_window(d);
    run_window(d);
    /* Work that is left over delays the next window's. */
    if (d->result.repeats && (double)d->now > d->result.window + 1 && !is_overloaded(d)) {
        d->result.window *= WINDOWS_WITH_BACKLOG;
        run_window(d);
    }
}

npu_job_schedule npu_schedule_jobs(npu_scope *scope, const npu_periodic_task *tasks, size_t count,
                                   const npu_hw *hw, const gpnpu_options *options)
{
    dispatcher d = {scope, tasks, count, hw, .options = options};
    npu_status status = npu_scope_try(scope, run_windows, &d);
    npu_timing_free(d.timing);
    npu_check(scope, status);
    return d.result;
}
