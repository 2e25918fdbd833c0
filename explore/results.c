/* A sweep's results, read back from wherever they were stored. */
#include "explore/sweep.h"
#include "prof/report/nearest.h"
#include "runs/store.h"

typedef struct {
    const gpnpu_sweep *sweep;
    bool all;
    gpnpu_format format;
} request;

static void select_results(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_selection *selection = handle;
    const request *asked = arguments;
    const gpnpu_sweep *sweep = asked->sweep;
    selection->runs = NPU_NEW(scope, gpnpu_run *, sweep->point_count);
    for (size_t i = 0; i < sweep->point_count; i++) {
        const npu_sweep_point *point = &sweep->points[i];
        if (!point->store || (sweep->goal && !asked->all && point != sweep->best))
            continue;
        gpnpu_run *run = selection->runs[selection->count++] = NPU_NEW(scope, gpnpu_run, 1);
        run->source =
            (npu_run_source){point->store, point->id, point->store == sweep->scratch, point->whole};
        run->sources = sweep->sources;
    }
    const char *where = asked->all ? NULL : sweep->where;
    npu_query query = {.where = where, .with_failed = !where, .summary = true};
    selection->count = npu_read_runs(scope, selection->runs, selection->count, query);
}

gpnpu_status gpnpu_sweep_select(gpnpu_selection **out, const gpnpu_sweep *sweep, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, select_results, &(request){.sweep = sweep}, err);
    return status;
}

gpnpu_status gpnpu_sweep_select_all(gpnpu_selection **out, const gpnpu_sweep *sweep,
                                    gpnpu_error *err)
{
    gpnpu_status status;
    *out =
        npu_api_create(&status, sizeof **out, select_results, &(request){sweep, .all = true}, err);
    return status;
}

static void write_nearest(npu_text *text, const void *arguments)
{
    const request *asked = arguments;
    npu_scope *scope = text->scope;
    gpnpu_selection all = {0};
    select_results(scope, &all, asked);
    npu_report_nearest(text, npu_records_of(scope, (const gpnpu_run *const *)all.runs, all.count),
                       all.count, npu_read_limits(scope, asked->sweep->where),
                       npu_api_style(scope, asked->format));
}

gpnpu_status gpnpu_sweep_report_nearest(char **text, const gpnpu_sweep *sweep, gpnpu_format format,
                                        gpnpu_error *err)
{
    return npu_api_text(text, write_nearest, &(request){sweep, true, format}, err);
}
