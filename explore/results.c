/* A sweep's results, read back from wherever they were stored. */
#include "explore/sweep.h"
#include "runs/store.h"

static void select_results(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_selection *selection = handle;
    const gpnpu_sweep *sweep = arguments;
    gpnpu_run *runs = NPU_NEW(scope, gpnpu_run, sweep->point_count);
    selection->runs = NPU_NEW(scope, gpnpu_run *, sweep->point_count);
    for (size_t i = 0; i < sweep->point_count; i++) {
        const npu_sweep_point *point = &sweep->points[i];
        if (!point->store)
            continue;
        runs[i].source = (npu_run_source){point->store, point->id, point->store == sweep->scratch};
        runs[i].sources = sweep->sources;
        selection->runs[selection->count++] = &runs[i];
    }
    npu_query query = {.where = sweep->where, .with_failed = !sweep->where, .summary = true};
    selection->count = npu_read_runs(scope, selection->runs, selection->count, query);
}

gpnpu_status gpnpu_sweep_select(gpnpu_selection **out, const gpnpu_sweep *sweep, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, select_results, sweep, err);
    return status;
}
