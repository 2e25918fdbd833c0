/* Starting a sweep: its checks, its models' IR, and where its points run. */
#include <stdlib.h>

#include "api/hardware.h"
#include "explore/cluster.h"
#include "explore/handoff.h"
#include "explore/search.h"
#include "explore/workers.h"
#include "guard/guard.h"
#include "prof/store/unmerged.h"
#include "runs/store.h"
#include "runtime/model/sources.h"

static void import(npu_scope *scope, void *user)
{
    npu_sweep_model *entry = user;
    npu_share_graph(scope, &entry->shared, entry->model, entry->inputs, entry->options);
}

/* One model that cannot be imported fails its own points. If all cannot, the sweep is refused. */
static void import_models(npu_scope *scope, const gpnpu_sweep *sweep)
{
    size_t failures = 0;
    for (size_t i = 0; i < sweep->models.count; i++) {
        npu_sweep_model *entry = &sweep->models.items[i];
        npu_status status = npu_scope_run(scope->arena, scope->err, import, entry);
        if (status == NPU_OK)
            continue;
        if (status == NPU_ERR_HOST || ++failures == sweep->models.count)
            npu_check(scope, status);
        entry->error = npu_format(scope, "%s", scope->err->message);
    }
}

typedef struct {
    gpnpu_sweep *sweep;
    gpnpu_store *store;
    gpnpu_sweep_listener *listener;
    void *user;
} launch;

static void lay_out(npu_scope *scope, void *sweep)
{
    npu_sweep_lay_out(scope, sweep);
}

static void check_cluster(npu_scope *scope, const gpnpu_sweep *sweep)
{
    const npu_cluster_settings *cluster = &sweep->cluster;
    if (sweep->goal && (cluster->command.count || sweep->shard_count))
        npu_throw(scope, NPU_ERR_INVALID,
                  "a search chooses each point by those before it, so it cannot be divided by "
                  "--shard or --slurm");
    if (cluster->command.count && sweep->shard_count)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "a sweep on Slurm runs every shard; give their number with --shards, not --shard");
    if (!cluster->command.count &&
        (cluster->sbatch.count || cluster->shards || cluster->throttle || cluster->tries))
        npu_throw(scope, NPU_ERR_INVALID,
                  "--sbatch, --shards, --throttle and --retries are for --slurm");
}

static void work(npu_scope *scope, const launch *job)
{
    gpnpu_sweep *sweep = job->sweep;
    npu_store *store = job->store ? job->store->store : NULL;
    const char *folder = getenv(NPU_HANDOFF_VARIABLE);
    if (folder && sweep->shard_count) {
        npu_handoff_work(scope, sweep, folder);
        return;
    }
    npu_known_points known = {0};
    if (store)
        npu_check(scope, npu_store_catch_up(store, scope->err));
    if (store && !sweep->rerun)
        known = npu_list_known_points(scope, store, sweep->options.tag, sweep->details);
    (sweep->goal ? npu_sweep_search
     : sweep->cluster.command.count
         ? npu_sweep_work_on_cluster
         : npu_sweep_work)(scope, sweep, store, &known, job->listener, job->user);
}

/* Also after an interruption. A store that cannot be written may still have had every point. Of a
 * search, what was done last is its answer. */
static void note_points(npu_scope *scope, void *user)
{
    const launch *job = user;
    NPU_VEC(int64_t) ids = {0};
    for (size_t i = 0; i < job->sweep->point_count; i++)
        if (job->sweep->points[i].store == job->store->store &&
            (!job->sweep->best || job->sweep->best == &job->sweep->points[i]))
            NPU_PUSH(scope, &ids, job->sweep->points[i].id);
    if (ids.count)
        npu_store_note_sweep(job->store->store, ids.items, ids.count, scope->err);
}

static void free_identifiers(void *user)
{
    const gpnpu_sweep *sweep = user;
    for (size_t i = 0; i < sweep->models.count; i++)
        gpnpu_program_free(sweep->models.items[i].identifier);
}

static void run(npu_scope *scope, void *user)
{
    const launch *job = user;
    gpnpu_sweep *sweep = job->sweep;
    if (!sweep->opened.count)
        npu_throw(scope, NPU_ERR_INVALID, "the sweep has no model; add one first");
    if (sweep->options.trace)
        npu_throw(scope, NPU_ERR_INVALID, "a sweep records no trace; leave that option out");
    if (sweep->options.threads > 1)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a sweep computes no data for threads to share; set jobs, to run points at once");
    check_cluster(scope, sweep);
    npu_check(scope, npu_scope_run(&sweep->arena, scope->err, lay_out, sweep));
    import_models(scope, sweep);
    /* They go before the graphs that they were made from. */
    if (!npu_arena_defer(scope->arena, free_identifiers, sweep))
        npu_throw_memory(scope);
    work(scope, job);
}

typedef struct {
    npu_wait_listener callers;
    const gpnpu_options *options;
} attendance;

/* What interrupts the sweep also ends its wait for the store. */
static int attend(void *user, const char *notice)
{
    const attendance *a = user;
    return (a->callers.call && a->callers.call(a->callers.user, notice)) ||
           (a->options->poll && a->options->poll(a->options->poll_user));
}

typedef struct {
    gpnpu_sweep *sweep;
    const gpnpu_hw *hw;
} gathering;

static void gather_sources(npu_scope *scope, void *user)
{
    const gathering *job = user;
    gpnpu_sweep *sweep = job->sweep;
    npu_sources_gather(scope, &sweep->sources, NULL, job->hw, sweep->inputs, &sweep->options);
}

gpnpu_status gpnpu_sweep_run(gpnpu_sweep *sweep, const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                             const gpnpu_options *options, gpnpu_store *store,
                             gpnpu_sweep_listener *listener, void *user, gpnpu_error *err)
{
    sweep->settings = hw ? hw->settings : (npu_hw_settings){0};
    sweep->inputs = inputs;
    sweep->options = *npu_options_or_default(options);
    sweep->options.timing_only = true;
    sweep->options.printer = (npu_console){0};
    sweep->options.on_progress = NULL;
    sweep->point_count = 0;
    sweep->models.count = 0;
    sweep->best = NULL;
    launch job = {sweep, store, listener, user};
    attendance waiting = {.options = &sweep->options};
    if (store)
        waiting.callers = npu_store_listen(store->store, (npu_wait_listener){attend, &waiting});
    gpnpu_status status = npu_api_call(&sweep->arena, gather_sources, &(gathering){sweep, hw}, err);
    if (status == GPNPU_OK)
        status = npu_api_call(NULL, run, &job, err);
    if (store && (status == GPNPU_OK || status == GPNPU_ERR_INTERRUPTED))
        npu_scope_run(NULL, &(npu_error){0}, note_points, &job);
    if (store)
        npu_store_listen(store->store, waiting.callers);
    return status;
}
