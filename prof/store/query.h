/* Which stored runs are wanted, and the SQL that finds them. Failures are thrown. */
#ifndef NPU_PROF_STORE_QUERY_H
#define NPU_PROF_STORE_QUERY_H

#include <sqlite3.h>

#include "prof/store/store.h"

/* Gives `columns` of the chosen rows of run_data, in order of id. */
sqlite3_stmt *npu_query_prepare(npu_scope *scope, sqlite3 *db, const char *columns,
                                const npu_query *query);

#endif
