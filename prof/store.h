/* The SQLite store of runs, as docs/store.md describes it. Many processes may use one file at once;
 * a handle is for one thread at a time. Messages name the file. */
#ifndef NPU_PROF_STORE_H
#define NPU_PROF_STORE_H

#include "prof/record.h"

typedef struct npu_store npu_store;

/* Checks the file if it exists. Otherwise the first run added creates it. */
npu_status npu_store_open(npu_store **out, const char *path, npu_error *err);
void npu_store_close(npu_store *store);

/* Stores the whole record or none of it, and sets its id. One with an `error` is a failed point,
 * which the view `runs` leaves out. */
npu_status npu_store_add(npu_store *store, npu_record *record, npu_error *err);

/* A run is chosen if it meets every condition that is given. */
typedef struct {
    const int64_t *ids; /* each must exist */
    size_t id_count;
    const char *tag;
    const char *where;     /* an SQL expression over the columns of `runs` */
    const char *point_key; /* to find what a sweep has already done */
    bool with_failed;      /* failed points too */
    bool latest;           /* only the last of those chosen */
    bool summary;          /* without regions, ports and timeline */
} npu_query;

/* In order of id. The records belong to `arena`. */
npu_status npu_store_select(npu_record **records, size_t *count, npu_store *store,
                            const npu_query *query, npu_arena *arena, npu_error *err);

#endif
