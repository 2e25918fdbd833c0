/* The points that a store had before a sweep, which it need not run again. */
#ifndef NPU_EXPLORE_KNOWN_H
#define NPU_EXPLORE_KNOWN_H

#include "prof/store/store.h"

/* Sorted by point. */
typedef struct {
    npu_store_entry *entries;
    size_t count;
} npu_known_points;

npu_known_points npu_list_known_points(npu_scope *scope, npu_store *store, const char *tag,
                                       bool detailed);

/* Adds points that another store has. Their ids are of no use. */
void npu_add_known_points(npu_scope *scope, npu_known_points *known, const uint64_t *identities,
                          size_t count);

/* The id of the latest run of that point, or 0. */
int64_t npu_find_known_point(const npu_known_points *known, uint64_t identity);

#endif
