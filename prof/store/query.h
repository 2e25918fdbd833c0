/* Which stored runs are wanted, and the SQL that finds them. Failures are thrown. */
#ifndef NPU_PROF_STORE_QUERY_H
#define NPU_PROF_STORE_QUERY_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

/* A run is chosen if it meets every condition that is given. */
typedef struct {
    const int64_t *ids; /* each must exist */
    size_t id_count;
    const char *tag;
    const char *where; /* an SQL expression over the columns of `runs` */
    bool with_failed;  /* failed points too */
    bool only_failed;
    bool detailed; /* not a point of a sweep that was stored without its regions */
    bool swept;    /* a point of the latest sweep, unless a run was added after that */
    bool latest;   /* only the last of those chosen */
    bool summary;  /* without regions, ports and timeline */
    bool no_timeline;
} npu_query;

/* Gives `columns` of the chosen rows of run_data, in order of id. */
sqlite3_stmt *npu_query_prepare(npu_scope *scope, sqlite3 *db, const char *columns,
                                const npu_query *query);

#endif
