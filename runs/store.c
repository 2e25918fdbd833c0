#include "runs/store.h"

#include "prof/store/merge.h"
#include "prof/store/unmerged.h"
#include "runs/details.h"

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

void gpnpu_store_set_listener(gpnpu_store *store, gpnpu_store_listener *listener, void *user)
{
    npu_store_listen(store->store, (npu_wait_listener){listener, user});
}

gpnpu_status gpnpu_store_add(gpnpu_store *store, gpnpu_run *run, gpnpu_error *err)
{
    npu_error cause;
    npu_batch batch = {&(npu_record *){&run->record}, .count = 1};
    npu_status status = npu_store_catch_up(store->store, &cause);
    if (status == NPU_OK)
        status = npu_store_add_all(store->store, &batch, &cause);
    if (status != NPU_OK)
        npu_store_set_aside(store->store, &batch, &cause);
    return npu_api_result(status, &cause, err);
}

typedef struct {
    npu_store *store;
    npu_query query;
} request;

typedef struct {
    npu_store *store;
    NPU_VEC(gpnpu_run *) runs;
} collection;

static void collect_run(npu_scope *scope, const npu_record *record, void *user)
{
    collection *found = user;
    gpnpu_run *run = NPU_NEW(scope, gpnpu_run, 1);
    run->record = *record;
    run->source = (npu_run_source){.store = found->store, .id = (int64_t)record->id};
    NPU_PUSH(scope, &found->runs, run);
}

static void select_runs(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_selection *selection = handle;
    const request *asked = arguments;
    collection found = {.store = asked->store};
    npu_check(scope, npu_store_catch_up(asked->store, scope->err));
    npu_check(scope, npu_store_select(asked->store, &asked->query, collect_run, &found,
                                      scope->arena, scope->err));
    if (!asked->query.summary) {
        npu_record **records = NPU_NEW(scope, npu_record *, found.runs.count);
        for (size_t i = 0; i < found.runs.count; i++)
            records[i] = &found.runs.items[i]->record;
        npu_restore_details(scope, records, found.runs.count);
    }
    selection->runs = found.runs.count ? found.runs.items : NPU_NEW(scope, gpnpu_run *, 0);
    selection->count = found.runs.count;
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
                      .with_failed = flags & GPNPU_SELECT_WITH_FAILED,
                      .only_failed = flags & GPNPU_SELECT_FAILED,
                      .swept = flags & GPNPU_SELECT_SWEPT,
                      .latest = flags & GPNPU_SELECT_LATEST,
                      .summary = flags & GPNPU_SELECT_SUMMARY}};
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, select_runs, &asked, err);
    return status;
}

typedef struct {
    npu_store *store;
    const gpnpu_selection *selection;
} deletion;

static void delete_runs(npu_scope *scope, void *user)
{
    const deletion *job = user;
    size_t count = job->selection->count;
    int64_t *ids = NPU_NEW(scope, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        const npu_run_source *source = &job->selection->runs[i]->source;
        if (source->store != job->store)
            npu_throw(scope, NPU_ERR_INVALID, "the runs to delete were not read from this store");
        ids[i] = source->id;
    }
    npu_check(scope, npu_store_delete(job->store, ids, count, scope->err));
}

gpnpu_status gpnpu_store_delete(gpnpu_store *store, const gpnpu_selection *selection,
                                gpnpu_error *err)
{
    return npu_api_call(NULL, delete_runs, &(deletion){store->store, selection}, err);
}

typedef struct {
    npu_store *into;
    request from;
    npu_merge_counts counts;
} merger;

static void merge(npu_scope *scope, void *user)
{
    merger *job = user;
    npu_check(scope, npu_store_catch_up(job->from.store, scope->err));
    npu_check(scope, npu_store_catch_up(job->into, scope->err));
    job->counts =
        npu_merge_stores(scope, job->into, job->from.store, job->from.query, NPU_UNLESS_SAME_RUN);
}

gpnpu_status gpnpu_store_merge(size_t *added, size_t *present, gpnpu_store *into, gpnpu_store *from,
                               const char *tag, const char *where, gpnpu_error *err)
{
    merger job = {into->store, {from->store, {.tag = tag, .where = where}}, {0}};
    gpnpu_status status = npu_api_call(NULL, merge, &job, err);
    *added = job.counts.added;
    *present = job.counts.present;
    return status;
}
