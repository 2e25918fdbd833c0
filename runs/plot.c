#include "prof/plot/plot.h"
#include "base/file.h"
#include "guard/guard.h"
#include "prof/plot/viewer.h"
#include "prof/report/namesakes.h"
#include "prof/report/perfetto.h"
#include "runs/run.h"

struct gpnpu_plot {
    npu_arena arena;
    npu_plot_settings settings;
};

gpnpu_status gpnpu_plot_create(gpnpu_plot **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    return status;
}

void gpnpu_plot_free(gpnpu_plot *plot)
{
    npu_api_destroy(plot);
}

typedef struct {
    gpnpu_plot *plot;
    const char *key, *value;
} assignment;

static void assign(npu_scope *scope, void *user)
{
    const assignment *job = user;
    npu_plot_set(scope, &job->plot->settings, job->key, job->value);
}

gpnpu_status gpnpu_plot_set(gpnpu_plot *plot, const char *key, const char *value, gpnpu_error *err)
{
    return npu_api_call(&plot->arena, assign, &(assignment){plot, key, value}, err);
}

static const npu_plot_settings *settings_of(const gpnpu_plot *plot)
{
    static const npu_plot_settings defaults;
    return plot ? &plot->settings : &defaults;
}

int gpnpu_plot_compares_runs(const gpnpu_plot *plot)
{
    return npu_plot_compares_runs(settings_of(plot));
}

typedef struct {
    const gpnpu_plot *plot;
    const gpnpu_run *const *runs;
    size_t count;
    const char *path;
} drawing;

/* The runs of one sweep share their sources. */
static void guard(npu_scope *scope, const drawing *job)
{
    npu_guard_file(scope, job->count ? &job->runs[0]->sources : NULL, job->path);
    for (size_t i = 1; i < job->count; i++)
        if (job->runs[i]->sources.items != job->runs[i - 1]->sources.items)
            npu_guard_file(scope, &job->runs[i]->sources, job->path);
}

static void check(npu_scope *scope, void *user)
{
    const drawing *job = user;
    npu_plot_check(scope, settings_of(job->plot), job->path);
    guard(scope, job);
}

gpnpu_status gpnpu_plot_check(const gpnpu_plot *plot, const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, check, &(drawing){plot, NULL, 0, path}, err);
}

static void draw(npu_scope *scope, void *user)
{
    const drawing *job = user;
    guard(scope, job);
    const npu_record **records = npu_records_of(scope, job->runs, job->count);
    records = npu_name_models_apart(scope, records, job->count);
    records = npu_name_devices_apart(scope, records, job->count);
    npu_plot_write(scope, settings_of(job->plot), records, job->count, job->path);
}

gpnpu_status gpnpu_plot_write(const gpnpu_plot *plot, const gpnpu_run *const *runs, size_t count,
                              const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, draw, &(drawing){plot, runs, count, path}, err);
}

static void view(npu_scope *scope, void *user)
{
    const drawing *job = user;
    if (job->path)
        guard(scope, job);
    npu_plot_view(scope, settings_of(job->plot), &job->runs[0]->record, job->path);
}

gpnpu_status gpnpu_plot_view(const gpnpu_plot *plot, const gpnpu_run *run, const char *path,
                             gpnpu_error *err)
{
    return npu_api_call(NULL, view, &(drawing){plot, &run, 1, path}, err);
}

static void export_trace(npu_scope *scope, void *user)
{
    const drawing *job = user;
    guard(scope, job);
    npu_text text = {.scope = scope};
    npu_perfetto_write(&text, &job->runs[0]->record);
    npu_check(scope, npu_file_write(job->path, text.data, text.size, scope->err));
}

gpnpu_status gpnpu_run_write_perfetto(const gpnpu_run *run, const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, export_trace, &(drawing){NULL, &run, 1, path}, err);
}
