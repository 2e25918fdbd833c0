/* Describing a sweep. */
#include "explore/sweep.h"

#include <math.h>
#include <string.h>

#include "api/guard.h"
#include "explore/slurm.h"
#include "explore/values.h"
#include "prof/store/formula.h"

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
    gpnpu_status status = job->launch ? gpnpu_launch_model(&model, job->launch, &cause)
                                      : gpnpu_model_open(&model, job->value, &cause);
    npu_check_call(scope, status, &cause);
    if (!npu_arena_defer(scope->arena, close_model, model))
        npu_throw_memory(scope);
    NPU_PUSH(scope, &job->sweep->opened, model);
    npu_sources_join(scope, &job->sweep->sources, &model->sources);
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
    npu_sweep_axis axis = npu_read_axis(scope, job->key, job->value);
    double points = (double)axis.values.count;
    npu_sweep_axes *axes =
        gpnpu_sweep_can_vary_option(job->key) ? &job->sweep->option_axes : &job->sweep->axes;
    for (size_t i = 0; i < axes->count; i++) {
        const npu_sweep_axis *earlier = &axes->items[i];
        points *= (double)earlier->values.count;
        if ((npu_same_name(earlier->key, axis.key) && !axis.is_shape) ||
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
    NPU_PUSH(scope, axes, axis);
    for (size_t i = 0; npu_same_name(axis.key, "dram") && i < axis.values.count; i++)
        npu_sources_add(scope, &job->sweep->sources, "a hardware file", axis.values.items[i]);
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

static void set_goal(npu_scope *scope, gpnpu_sweep *sweep, const char *value, bool maximizes)
{
    if (sweep->goal)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a search has one goal; limit the other figure with --where, or use --pareto");
    const npu_formula *figure = npu_read_figure(scope, value);
    if (!figure->columns.count ||
        (figure->is_column && figure->columns.items[0]->type == NPU_COLUMN_TEXT))
        npu_throw(scope, NPU_ERR_INVALID,
                  "'%s' is not a figure; expected one such as system_area_mm2", value);
    sweep->goal = figure->text;
    sweep->maximizes = maximizes;
}

static void assign(npu_scope *scope, void *user)
{
    static const char *const keys[] = {"jobs",          "shard",   "where",    "rerun",
                                       "slurm_command", "sbatch",  "shards",   "throttle",
                                       "retries",       "details", "minimize", "maximize"};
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
    else if (npu_same_name(job->key, "details"))
        job->sweep->details = npu_read_switch(scope, job->key, job->value);
    else if (npu_same_name(job->key, "minimize") || npu_same_name(job->key, "maximize"))
        set_goal(scope, job->sweep, job->value, npu_same_name(job->key, "maximize"));
    else if (npu_same_name(job->key, "slurm_command"))
        NPU_WORDS(scope, &cluster->command, npu_format(scope, "%s", job->value));
    else if (npu_same_name(job->key, "sbatch"))
        NPU_WORDS(scope, &cluster->sbatch, npu_sbatch_option(scope, job->value));
    else if (npu_same_name(job->key, "shards"))
        cluster->shards = read_between(scope, job->value, 1, MAX_SHARDS);
    else if (npu_same_name(job->key, "throttle"))
        cluster->throttle = read_between(scope, job->value, 1, MAX_SHARDS);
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

gpnpu_status gpnpu_guard_protect_sweep(gpnpu_guard *guard, const gpnpu_sweep *sweep,
                                       gpnpu_error *err)
{
    return npu_guard_protect(guard, sweep ? &sweep->sources : NULL, err);
}
