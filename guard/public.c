/* The guard as callers see it. */
#include "explore/sweep.h"
#include "guard/guard.h"
#include "runtime/run.h"

struct gpnpu_guard {
    npu_arena arena;
    npu_sources sources;
    npu_destinations claims;
};

gpnpu_status gpnpu_guard_create(gpnpu_guard **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    return status;
}

void gpnpu_guard_free(gpnpu_guard *guard)
{
    npu_api_destroy(guard);
}

typedef struct {
    gpnpu_guard *guard;
    const gpnpu_model *model;
    const gpnpu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    const gpnpu_sweep *sweep;
    const gpnpu_run *run;
    const char *path;
} protection;

static void protect(npu_scope *scope, void *user)
{
    const protection *job = user;
    npu_sources *sources = &job->guard->sources;
    npu_sources_gather(scope, sources, job->model, job->hw, job->inputs,
                       npu_options_or_default(job->options));
    if (job->sweep)
        npu_sources_join(scope, sources, &job->sweep->sources);
    if (job->run)
        npu_sources_join(scope, sources, &job->run->sources);
    if (job->path)
        npu_sources_add(scope, sources, "a file that is read", job->path)->reads_expected = true;
}

static gpnpu_status call_protect(protection job, gpnpu_error *err)
{
    return npu_api_call(&job.guard->arena, protect, &job, err);
}

gpnpu_status gpnpu_guard_protect(gpnpu_guard *guard, const gpnpu_model *model, const gpnpu_hw *hw,
                                 const gpnpu_inputs *inputs, const gpnpu_options *options,
                                 gpnpu_error *err)
{
    return call_protect((protection){guard, model, hw, inputs, .options = options}, err);
}

gpnpu_status gpnpu_guard_protect_sweep(gpnpu_guard *guard, const gpnpu_sweep *sweep,
                                       gpnpu_error *err)
{
    return call_protect((protection){guard, .sweep = sweep}, err);
}

gpnpu_status gpnpu_guard_protect_run(gpnpu_guard *guard, const gpnpu_run *run, gpnpu_error *err)
{
    return call_protect((protection){guard, .run = run}, err);
}

gpnpu_status gpnpu_guard_protect_path(gpnpu_guard *guard, const char *path, gpnpu_error *err)
{
    return call_protect((protection){guard, .path = path}, err);
}

typedef struct {
    gpnpu_guard *guard;
    gpnpu_output_kind kind;
    const char *path;
} claiming;

static void claim(npu_scope *scope, void *user)
{
    const claiming *job = user;
    npu_guard_claim(scope, &job->guard->claims, &job->guard->sources, job->kind, job->path);
}

gpnpu_status gpnpu_guard_claim(gpnpu_guard *guard, gpnpu_output_kind kind, const char *path,
                               gpnpu_error *err)
{
    return npu_api_call(&guard->arena, claim, &(claiming){guard, kind, path}, err);
}
