#include "explore/clerk.h"

#include <stdlib.h>

#include "prof/store/unmerged.h"
#include "runs/details.h"

npu_clerk *npu_clerk_new(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store)
{
    npu_clerk *clerk = NPU_NEW(scope, npu_clerk, 1);
    clerk->sweep = sweep;
    clerk->store = clerk->known_in = store;
    clerk->progress.total = sweep->point_count;
    return clerk;
}

/* When the caller's store fails the results go on to the scratch one, so that none is lost. One
 * that is only held is tried again with the next batch. */
static npu_status store_records(npu_store **used, npu_clerk *k, npu_record *const *records,
                                size_t count, npu_error *err)
{
    npu_store *scratch = k->sweep->scratch;
    /* Another sweep may have stored the point meanwhile. */
    npu_batch batch = {records, count,
                       .unless = k->sweep->rerun ? NPU_UNLESS_NOTHING : NPU_UNLESS_SAME_POINT};
    *used = k->store;
    if (!count || (k->store && npu_store_add_all(k->store, &batch, err) == NPU_OK))
        return NPU_OK;
    if (k->store) {
        npu_store_set_aside(k->store, &batch, err);
        k->store_failure = *err;
        npu_store_spare_disk(scratch);
        k->store = npu_store_is_held(k->store) ? k->store : NULL;
    }
    *used = scratch;
    for (size_t i = 0; i < count; i++)
        records[i]->timeline = (npu_timeline){0};
    return npu_store_add_all(scratch, &batch, err);
}

static void free_result(void *result)
{
    npu_arena_free(&((npu_point_result *)result)->arena);
    free(result);
}

/* A short list is written with its details, which then need no second simulation. */
static void hold_details(gpnpu_sweep *sweep, npu_point_result *result)
{
    npu_point_result *held =
        sweep->point_count <= GPNPU_MOST_DETAILED_RUNS && result->record.region_count
            ? malloc(sizeof *held)
            : NULL;
    if (!held)
        return;
    *held = *result;
    result->arena = (npu_arena){0};
    if (npu_arena_defer(&sweep->arena, free_result, held))
        result->point->whole = &held->record;
}

npu_status npu_clerk_file(npu_clerk *k, npu_error *err)
{
    npu_point_result *end = k->batch + k->batch_count;
    npu_record brief[NPU_CLERK_BATCH], *fresh[NPU_CLERK_BATCH];
    size_t fresh_count = 0;
    for (npu_point_result *result = k->batch; result < end; result++) {
        if (result->record.id) {
            result->point->store = k->known_in;
            continue;
        }
        brief[fresh_count] = result->record;
        fresh[fresh_count] = &brief[fresh_count];
        if (!k->sweep->models.items[result->point->model].keeps_details)
            npu_drop_details(fresh[fresh_count]);
        fresh_count++;
    }
    npu_store *used;
    npu_status status = store_records(&used, k, fresh, fresh_count, err);
    fresh_count = 0;
    for (npu_point_result *result = k->batch; result < end; result++) {
        npu_sweep_point *point = result->point;
        point->id = (int64_t)(result->record.id ? result->record.id : brief[fresh_count++].id);
        if (point->id) {
            k->progress.done++;
            k->progress.reused += point->store && !result->record.error;
            if (result->record.error)
                npu_count_failure(&k->progress, &k->first_failure, result->record.error);
            point->store = point->store ? point->store : used;
            point->identity = npu_point_identity(&result->record);
            hold_details(k->sweep, result);
        }
        npu_arena_free(&result->arena);
    }
    k->batch_count = 0;
    return status;
}
