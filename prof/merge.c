#include "prof/merge.h"

#include <stdlib.h>

enum { BATCH_RUNS = 64 };

typedef struct {
    npu_store_entry *items;
    size_t count;
} entries;

static int by_id(const void *first, const void *second)
{
    const npu_store_entry *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_run(const void *first, const void *second)
{
    const npu_store_entry *a = first, *b = second;
    return a->run == b->run ? by_id(a, b) : a->run < b->run ? -1 : 1;
}

static entries list_by_run(npu_scope *scope, npu_store *store, const npu_query *query)
{
    entries list = {0};
    npu_check(scope,
              npu_store_list(&list.items, &list.count, store, query, scope->arena, scope->err));
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, by_run);
    return list;
}

/* Runs of one point in one second look alike, so each that is present accounts for only one. */
static void drop_present(entries *offered, entries present)
{
    size_t kept = 0, next = 0;
    for (size_t i = 0; i < offered->count; i++) {
        while (next < present.count && present.items[next].run < offered->items[i].run)
            next++;
        if (next < present.count && present.items[next].run == offered->items[i].run)
            next++;
        else
            offered->items[kept++] = offered->items[i];
    }
    offered->count = kept;
}

typedef struct {
    npu_store *into, *from;
    entries batch;
} copying;

static void copy_batch(npu_scope *scope, void *user)
{
    const copying *job = user;
    size_t count = job->batch.count;
    int64_t ids[BATCH_RUNS];
    npu_record *records[BATCH_RUNS];
    for (size_t i = 0; i < count; i++) {
        ids[i] = job->batch.items[i].id;
        records[i] = NPU_NEW(scope, npu_record, 1);
    }
    npu_query query = {.ids = ids, .id_count = count, .with_failed = true};
    npu_check(scope, npu_store_read(records, job->from, &query, scope->arena, scope->err));
    npu_check(scope, npu_store_add_all(job->into, records, count, scope->err));
}

npu_merge_counts npu_merge_stores(npu_scope *scope, npu_store *into, npu_store *from,
                                  npu_query query)
{
    query.with_failed = !query.where;
    entries offered = list_by_run(scope, from, &query);
    size_t total = offered.count;
    drop_present(&offered, list_by_run(scope, into, &(npu_query){.with_failed = true}));
    if (offered.count)
        qsort(offered.items, offered.count, sizeof *offered.items, by_id);
    for (size_t first = 0; first < offered.count; first += BATCH_RUNS) {
        size_t left = offered.count - first;
        copying job = {into, from, {offered.items + first, left < BATCH_RUNS ? left : BATCH_RUNS}};
        npu_check(scope, npu_scope_run(NULL, scope->err, copy_batch, &job));
    }
    return (npu_merge_counts){offered.count, total - offered.count};
}
