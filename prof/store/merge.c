#include "prof/store/merge.h"

#include <stdlib.h>

enum { BATCH_RUNS = 64 };

typedef struct {
    npu_store_entry *items;
    size_t count;
} entries;

static int by_run(const void *first, const void *second)
{
    const npu_store_entry *a = first, *b = second;
    return a->run == b->run ? (a->id > b->id) - (a->id < b->id) : a->run < b->run ? -1 : 1;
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

typedef struct {
    int64_t id;
    size_t twins; /* offered runs that look the same and come before it */
} offer;

static int by_id(const void *first, const void *second)
{
    const offer *a = first, *b = second;
    return (a->id > b->id) - (a->id < b->id);
}

/* Runs of one point in one second look alike, so each that is present accounts for only one. */
static offer *list_missing(npu_scope *scope, size_t *count, entries offered, entries present)
{
    offer *missing = NPU_NEW(scope, offer, offered.count);
    *count = 0;
    for (size_t i = 0, next = 0, twins = 0; i < offered.count; i++) {
        uint64_t run = offered.items[i].run;
        twins = i && offered.items[i - 1].run == run ? twins + 1 : 0;
        while (next < present.count && present.items[next].run < run)
            next++;
        if (next < present.count && present.items[next].run == run)
            next++;
        else
            missing[(*count)++] = (offer){offered.items[i].id, twins};
    }
    qsort(missing, *count, sizeof *missing, by_id);
    return missing;
}

typedef struct {
    npu_store *into, *from;
    npu_unless unless;
    const offer *offers;
    size_t count, added;
} copying;

static void copy_batch(npu_scope *scope, void *user)
{
    copying *job = user;
    int64_t ids[BATCH_RUNS];
    size_t twins[BATCH_RUNS];
    npu_record *records[BATCH_RUNS];
    for (size_t i = 0; i < job->count; i++) {
        ids[i] = job->offers[i].id;
        twins[i] = job->offers[i].twins;
        records[i] = NPU_NEW(scope, npu_record, 1);
    }
    npu_query query = {.ids = ids, .id_count = job->count, .with_failed = true};
    npu_check(scope, npu_store_read(records, job->from, &query, scope->arena, scope->err));
    npu_batch batch = {records, job->count, job->unless, .twins = twins};
    npu_check(scope, npu_store_add_all(job->into, &batch, scope->err));
    job->added += batch.added;
}

npu_merge_counts npu_merge_stores(npu_scope *scope, npu_store *into, npu_store *from,
                                  npu_query query, npu_unless unless)
{
    query.with_failed = !query.where;
    entries offered = list_by_run(scope, from, &query);
    entries present = list_by_run(scope, into, &(npu_query){.with_failed = true});
    size_t count;
    const offer *missing = list_missing(scope, &count, offered, present);
    copying job = {into, from, .unless = unless};
    for (size_t first = 0; first < count; first += BATCH_RUNS) {
        job.offers = missing + first;
        job.count = count - first < BATCH_RUNS ? count - first : BATCH_RUNS;
        npu_check(scope, npu_scope_run(NULL, scope->err, copy_batch, &job));
    }
    return (npu_merge_counts){job.added, offered.count - job.added};
}
