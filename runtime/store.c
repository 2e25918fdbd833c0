#include "prof/store.h"
#include "runtime/run.h"

struct gpnpu_store {
    npu_arena arena;
    npu_store *store;
};

struct gpnpu_selection {
    npu_arena arena;
    const gpnpu_run **runs;
    size_t count;
};

static void open_store(npu_scope *scope, void *handle, const void *path)
{
    gpnpu_store *store = handle;
    npu_check(scope, npu_store_open(&store->store, path, scope->err));
}

gpnpu_status gpnpu_store_open(gpnpu_store **out, const char *path, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, open_store, path, err);
    return status;
}

void gpnpu_store_close(gpnpu_store *store)
{
    if (store)
        npu_store_close(store->store);
    npu_api_destroy(store);
}

gpnpu_status gpnpu_store_add(gpnpu_store *store, gpnpu_run *run, gpnpu_error *err)
{
    npu_error cause;
    return npu_api_result(npu_store_add(store->store, &run->record, &cause), &cause, err);
}

typedef struct {
    npu_store *store;
    npu_query query;
} request;

static void select_runs(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_selection *selection = handle;
    const request *asked = arguments;
    npu_record *records;
    npu_check(scope, npu_store_select(&records, &selection->count, asked->store, &asked->query,
                                      scope->arena, scope->err));
    gpnpu_run *runs = NPU_NEW(scope, gpnpu_run, selection->count);
    selection->runs = NPU_NEW(scope, const gpnpu_run *, selection->count);
    for (size_t i = 0; i < selection->count; i++) {
        runs[i].record = records[i];
        selection->runs[i] = &runs[i];
    }
}

gpnpu_status gpnpu_store_select(gpnpu_selection **out, gpnpu_store *store, const int64_t *ids,
                                size_t id_count, const char *tag, const char *where, unsigned flags,
                                gpnpu_error *err)
{
    request asked = {store->store,
                     {.ids = ids,
                      .id_count = id_count,
                      .tag = tag,
                      .where = where,
                      .latest = flags & GPNPU_SELECT_LATEST,
                      .summary = flags & GPNPU_SELECT_SUMMARY}};
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, select_runs, &asked, err);
    return status;
}

void gpnpu_selection_free(gpnpu_selection *selection)
{
    npu_api_destroy(selection);
}

const gpnpu_run *const *gpnpu_selection_runs(const gpnpu_selection *selection, size_t *count)
{
    *count = selection->count;
    return selection->runs;
}
