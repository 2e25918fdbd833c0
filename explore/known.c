#include "explore/known.h"

#include <stdlib.h>

static int by_point(const void *first, const void *second)
{
    const npu_store_entry *a = first, *b = second;
    if (a->point != b->point)
        return a->point < b->point ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

npu_known_points npu_list_known_points(npu_scope *scope, npu_store *store, const char *tag,
                                       bool detailed)
{
    npu_known_points known = {0};
    npu_query query = {.tag = tag, .with_failed = true, .detailed = detailed};
    npu_check(scope, npu_store_list(&known.entries, &known.count, store, &query, scope->arena,
                                    scope->err));
    if (known.count)
        qsort(known.entries, known.count, sizeof *known.entries, by_point);
    return known;
}

void npu_add_known_points(npu_scope *scope, npu_known_points *known, const uint64_t *identities,
                          size_t count)
{
    npu_store_entry *all = NPU_NEW(scope, npu_store_entry, known->count + count);
    for (size_t i = 0; i < known->count; i++)
        all[i] = known->entries[i];
    for (size_t i = 0; i < count; i++)
        all[known->count++] = (npu_store_entry){.id = INT64_MAX, .point = identities[i]};
    known->entries = all;
    qsort(all, known->count, sizeof *all, by_point);
}

int64_t npu_find_known_point(const npu_known_points *known, uint64_t identity)
{
    size_t after = 0;
    for (size_t end = known->count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (known->entries[middle].point <= identity)
            after = middle + 1;
        else
            end = middle;
    }
    return after && known->entries[after - 1].point == identity ? known->entries[after - 1].id : 0;
}
