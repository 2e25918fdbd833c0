/* Copying runs from one store to another. */
#ifndef NPU_PROF_STORE_MERGE_H
#define NPU_PROF_STORE_MERGE_H

#include "prof/store/store.h"

typedef struct {
    size_t added, present;
} npu_merge_counts;

/* Adds, under new ids, the runs and failed points that `query` chooses and `into` lacks, in the
 * sense of `unless`. One that is cut short leaves whole runs, and can be repeated. */
npu_merge_counts npu_merge_stores(npu_scope *scope, npu_store *into, npu_store *from,
                                  npu_query query, npu_unless unless);

#endif
