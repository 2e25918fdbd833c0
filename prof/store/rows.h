/* SQL statements whose rows are structs described by npu_columns. Failures are thrown. */
#ifndef NPU_PROF_STORE_ROWS_H
#define NPU_PROF_STORE_ROWS_H

#include <sqlite3.h>

#include "prof/record/columns.h"

/* `sql` is one statement, which is finalized when the scope's arena is freed. */
sqlite3_stmt *npu_sql_prepare(npu_scope *scope, sqlite3 *db, const char *sql);

/* Whether there is another row. After the last, the statement is ready to run again. */
bool npu_sql_step(npu_scope *scope, sqlite3_stmt *statement);

/* Parameter 1 is the column `first`, and the columns follow. */
sqlite3_stmt *npu_sql_prepare_insert(npu_scope *scope, sqlite3 *db, const char *table,
                                     const char *first, const npu_columns *columns);
void npu_sql_insert(npu_scope *scope, sqlite3_stmt *insert, const npu_columns *columns,
                    const void *row);

/* "name, model, tag, ...". */
const char *npu_sql_names(npu_scope *scope, const npu_columns *columns);

typedef struct npu_column_memo npu_column_memo;

/* Of a query whose first columns are these. */
typedef struct {
    sqlite3_stmt *query;
    const npu_columns *columns;
    npu_column_memo *memos;
} npu_row_reader;

npu_row_reader npu_row_reader_of(npu_scope *scope, sqlite3_stmt *query, const npu_columns *columns);

/* Fills `row` from the current result. Its texts are in the scope's arena, which must be the same
 * at every call, and rows may share them. */
void npu_sql_read(npu_scope *scope, const npu_row_reader *reader, void *row);

/* Text or a blob, terminated, which lasts until the next step; or NULL for SQL's NULL. */
const void *npu_sql_bytes(npu_scope *scope, sqlite3_stmt *query, int place);

/* A copy that is valid UTF-8, or NULL. */
const char *npu_sql_text(npu_scope *scope, sqlite3_stmt *query, int place);

#endif
