/* Describing a sweep, and starting it. */
#include "runtime/sweep/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hardware.h"
#include "runtime/store.h"
#include "runtime/sweep/handoff.h"
#include "runtime/sweep/slurm.h"
#include "runtime/sweep/values.h"

enum { MAX_JOBS = 1024, MAX_SHARDS = 1000000, MAX_RETRIES = 100 };

static void create(npu_scope *scope, void *handle, const void *unused)
{
    (void)unused;
    gpnpu_sweep *sweep = handle;
    npu_check(scope, npu_store_open_scratch(&sweep->scratch, scope->err));
}

gpnpu_status gpnpu_sweep_create(gpnpu_sweep **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, create, NULL, err);
    return status;
}

void gpnpu_sweep_free(gpnpu_sweep *sweep)
{
    if (sweep)
        npu_store_close(sweep->scratch);
    npu_api_destroy(sweep);
}

typedef struct {
    gpnpu_sweep *sweep;
    const char *key, *value;
    const gpnpu_launch *launch;
} assignment;

static void close_model(void *model)
{
    gpnpu_model_free(model);
}

static void add_model(npu_scope *scope, void *user)
{
    const assignment *job = user;
    gpnpu_model *model;
    gpnpu_error cause;
    if ((job->launch ? gpnpu_launch_model(&model, job->launch, &cause)
                     : gpnpu_model_open(&model, job->value, &cause)) != GPNPU_OK)
        npu_throw(scope, (npu_status)cause.status, "%s", cause.message);
    if (!npu_arena_defer(scope->arena, close_model, model))
        npu_check(scope, npu_fail_memory(scope->err));
    NPU_PUSH(scope, &job->sweep->models, (npu_sweep_model){.model = model});
}

gpnpu_status gpnpu_sweep_add_model(gpnpu_sweep *sweep, const char *source, gpnpu_error *err)
{
    return npu_api_call(&sweep->arena, add_model, &(assignment){sweep, .value = source}, err);
}

gpnpu_status gpnpu_sweep_add_launch(gpnpu_sweep *sweep, const gpnpu_launch *launch,
                                    gpnpu_error *err)
{
    return npu_api_call(&sweep->arena, add_model, &(assignment){sweep, .launch = launch}, err);
}

static bool sets_array(const char *key)
{
    return npu_same_name(key, "product") || npu_same_name(key, "array_size");
}

static void vary(npu_scope *scope, void *user)
{
    const assignment *job = user;
    npu_sweep_axis axis = {npu_format(scope, "%s", job->key),
                           npu_read_values(scope, job->key, job->value)};
    double points = (double)axis.values.count;
    for (size_t i = 0; i < job->sweep->axes.count; i++) {
        const npu_sweep_axis *earlier = &job->sweep->axes.items[i];
        points *= (double)earlier->values.count;
        if (npu_same_name(earlier->key, axis.key) ||
            (sets_array(earlier->key) && sets_array(axis.key) && earlier->values.count > 1))
            npu_throw(scope, NPU_ERR_INVALID,
                      "%s already has its values; give them all in one list, as in A,B,C",
                      earlier->key);
    }
    /* Before any more long ranges are listed. No sharding can take so many. */
    if (points > (double)GPNPU_MAX_SWEEP_POINTS * MAX_SHARDS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the sweep has %.15g points or more, and the limit is %d for each process; give "
                  "fewer values",
                  points, GPNPU_MAX_SWEEP_POINTS);
    NPU_PUSH(scope, &job->sweep->axes, axis);
}

gpnpu_status gpnpu_sweep_vary(gpnpu_sweep *sweep, const char *key, const char *values,
                              gpnpu_error *err)
{
    return npu_api_call(&sweep->arena, vary, &(assignment){sweep, key, .value = values}, err);
}

/* Reads a whole number up to `most` that `follower` follows, and gives what comes after that. */
static const char *read_count(size_t *count, const char *text, char follower, double most)
{
    double value;
    const char *rest = text ? npu_read_real(text, &value) : NULL;
    if (!rest || *rest != follower || value < 0 || value > most || value != floor(value))
        return NULL;
    *count = (size_t)value;
    return rest + 1;
}

static size_t read_between(npu_scope *scope, const char *value, size_t least, int most)
{
    size_t count;
    if (!read_count(&count, value, '\0', most) || count < least)
        npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected a whole number from %zu to %d",
                  value, least, most);
    return count;
}

static void set_shard(npu_scope *scope, gpnpu_sweep *sweep, const char *value)
{
    size_t shard = 0, count;
    if (!read_count(&count, read_count(&shard, value, '/', MAX_SHARDS), '\0', MAX_SHARDS) ||
        shard >= count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "found '%s'; expected I/N, with I from 0 to N - 1, such as 0/4", value);
    sweep->shard = shard;
    sweep->shard_count = count;
}

static void set_where(npu_scope *scope, gpnpu_sweep *sweep, const char *value)
{
    npu_store_entry *none;
    size_t count;
    npu_check(scope, npu_store_list(&none, &count, sweep->scratch, &(npu_query){.where = value},
                                    scope->arena, scope->err));
    sweep->where = sweep->where ? npu_format(scope, "(%s\n) AND (%s\n)", sweep->where, value)
                                : npu_format(scope, "%s", value);
}

static void assign(npu_scope *scope, void *user)
{
    static const char *const keys[] = {"jobs",          "shard",  "where",  "rerun",
                                       "slurm_command", "sbatch", "shards", "retries"};
    const assignment *job = user;
    npu_cluster_settings *cluster = &job->sweep->cluster;
    if (npu_same_name(job->key, "jobs"))
        job->sweep->jobs = read_between(scope, job->value, 1, MAX_JOBS);
    else if (npu_same_name(job->key, "shard"))
        set_shard(scope, job->sweep, job->value);
    else if (npu_same_name(job->key, "where"))
        set_where(scope, job->sweep, job->value);
    else if (npu_same_name(job->key, "rerun"))
        job->sweep->rerun = npu_read_switch(scope, job->key, job->value);
    else if (npu_same_name(job->key, "slurm_command"))
        NPU_WORDS(scope, &cluster->command, npu_format(scope, "%s", job->value));
    else if (npu_same_name(job->key, "sbatch"))
        NPU_WORDS(scope, &cluster->sbatch, npu_sbatch_option(scope, job->value));
    else if (npu_same_name(job->key, "shards"))
        cluster->shards = read_between(scope, job->value, 1, MAX_SHARDS);
    else if (npu_same_name(job->key, "retries"))
        cluster->tries = 1 + read_between(scope, job->value, 0, MAX_RETRIES);
    else
        npu_check(scope,
                  npu_fail_unknown_key(scope->err, job->key, keys, sizeof keys / sizeof *keys));
}

gpnpu_status gpnpu_sweep_set(gpnpu_sweep *sweep, const char *key, const char *value,
                             gpnpu_error *err)
{
    return npu_api_call(&sweep->arena, assign, &(assignment){sweep, key, .value = value}, err);
}

typedef struct {
    const gpnpu_sweep *sweep;
    npu_sweep_model *entry;
} import_job;

static void import(npu_scope *scope, void *user)
{
    const import_job *job = user;
    job->entry->shared.graph =
        npu_model_graph(scope, job->entry->model, job->sweep->inputs, &job->sweep->options);
}

/* One model that cannot be imported fails its own points. If all cannot, the sweep is refused. */
static void import_models(npu_scope *scope, const gpnpu_sweep *sweep)
{
    size_t failures = 0;
    for (size_t i = 0; i < sweep->models.count; i++) {
        npu_sweep_model *entry = &sweep->models.items[i];
        const gpnpu_model *model = entry->model;
        *entry = (npu_sweep_model){model, {.lock = PTHREAD_MUTEX_INITIALIZER}, NULL};
        if (model->compiled && !model->compiled->ir)
            continue;
        npu_status status =
            npu_scope_run(scope->arena, scope->err, import, &(import_job){sweep, entry});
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
    if (cluster->command.count && sweep->shard_count)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "a sweep on Slurm runs every shard; give their number with --shards, not --shard");
    if (!cluster->command.count && (cluster->sbatch.count || cluster->shards || cluster->tries))
        npu_throw(scope, NPU_ERR_INVALID, "--sbatch, --shards and --retries are for --slurm");
}

static void work(npu_scope *scope, const launch *job)
{
    gpnpu_sweep *sweep = job->sweep;
    npu_store *store = job->store ? job->store->store : NULL;
    const char *folder = getenv(NPU_HANDOFF_VARIABLE);
    if (folder && sweep->shard_count) {
        npu_handoff_work(scope, sweep, store, folder);
        return;
    }
    npu_known_points known = {0};
    if (store && !sweep->rerun)
        known = npu_list_known_points(scope, store, sweep->options.tag);
    (sweep->cluster.command.count ? npu_sweep_work_on_cluster : npu_sweep_work)(
        scope, sweep, store, &known, job->listener, job->user);
}

static void run(npu_scope *scope, void *user)
{
    const launch *job = user;
    gpnpu_sweep *sweep = job->sweep;
    if (!sweep->models.count)
        npu_throw(scope, NPU_ERR_INVALID, "the sweep has no model; add one first");
    if (sweep->options.trace)
        npu_throw(scope, NPU_ERR_INVALID, "a sweep records no trace; leave that option out");
    if (sweep->options.threads > 1)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a sweep computes no data for threads to share; set jobs, to run points at once");
    check_cluster(scope, sweep);
    npu_check(scope, npu_scope_run(&sweep->arena, scope->err, lay_out, sweep));
    import_models(scope, sweep);
    work(scope, job);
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
    sweep->point_count = 0;
    return npu_api_call(NULL, run, &(launch){sweep, store, listener, user}, err);
}
