#include "api/guard.h"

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
    const npu_sources *sources; /* or else: */
    const char *path;
} protection;

static void protect(npu_scope *scope, void *user)
{
    const protection *job = user;
    npu_sources *sources = &job->guard->sources;
    if (job->sources)
        npu_sources_join(scope, sources, job->sources);
    if (job->path)
        npu_sources_add(scope, sources, "a file that is read", job->path)->reads_expected = true;
}

gpnpu_status npu_guard_protect(gpnpu_guard *guard, const npu_sources *sources, gpnpu_error *err)
{
    return npu_api_call(&guard->arena, protect, &(protection){guard, sources, NULL}, err);
}

gpnpu_status gpnpu_guard_protect_path(gpnpu_guard *guard, const char *path, gpnpu_error *err)
{
    return npu_api_call(&guard->arena, protect, &(protection){guard, NULL, path}, err);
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
