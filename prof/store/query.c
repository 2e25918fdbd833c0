#include "prof/store/query.h"

#include <inttypes.h>
#include <string.h>

#include "hw/hw_settings.h"
#include "prof/store/condition.h"
#include "prof/store/database.h"
#include "prof/store/rows.h"

static void check_ids(npu_scope *scope, sqlite3 *db, const npu_query *query)
{
    sqlite3_stmt *find = npu_sql_prepare(scope, db, "SELECT error FROM run_data WHERE id = ?");
    for (size_t i = 0; i < query->id_count; i++) {
        int64_t id = query->ids[i];
        sqlite3_bind_int64(find, 1, id);
        if (!npu_sql_step(scope, find))
            npu_throw(scope, NPU_ERR_INVALID, "there is no run %" PRId64, id);
        const char *error = npu_sql_text(scope, find, 0);
        if (error && !query->with_failed && !query->only_failed)
            npu_throw(scope, NPU_ERR_INVALID, "run %" PRId64 " failed: %s", id, error);
        sqlite3_reset(find);
    }
}

/* The column that holds the hardware option of this name, or else the nearest in spelling. */
static const char *column_meant(const char *typed)
{
    const npu_hw_parameter *option = npu_hw_find(typed);
    npu_suggestion nearest = {.typed = typed};
    for (size_t i = 0; i < npu_run_columns.count; i++) {
        const npu_column *column = &npu_run_columns.items[i];
        if (option && column->offset == offsetof(npu_record, hw) + option->offset)
            return column->name;
        npu_suggest(&nearest, column->name);
    }
    return nearest.best;
}

/* An expression that is whole, both bare and in brackets, cannot reach outside the brackets. */
static void check_expression(npu_scope *scope, sqlite3 *db, const char *where,
                             const char *expression)
{
    static const char unknown[] = "no such column: ";
    sqlite3_stmt *statement = NULL;
    const char *sql = npu_format(scope, "SELECT 1 FROM run_data WHERE %s", expression);
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    if (result == SQLITE_OK) {
        sqlite3_finalize(statement);
        sql = npu_format(scope, "SELECT 1 FROM run_data WHERE (%s\n)", expression);
        result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
        sqlite3_finalize(statement);
    }
    if (result == SQLITE_OK)
        return;
    npu_status status = npu_fail_database(db, scope->err);
    if (status == NPU_ERR_HOST)
        npu_check(scope, status);
    const char *reason = npu_format(scope, "%s", scope->err->message);
    bool is_unknown = strncmp(reason, unknown, strlen(unknown)) == 0;
    const char *meant = is_unknown ? column_meant(reason + strlen(unknown)) : NULL;
    if (meant)
        npu_throw(scope, status, "in \"%.200s\": %s; did you mean '%s'?", where, reason, meant);
    npu_throw(
        scope, status,
        "in \"%.200s\": %s; expected a condition such as \"fps >= 500 AND product = 'QC-P' AND "
        "ocm_bytes <= 4MB\"",
        where, reason);
}

sqlite3_stmt *npu_query_prepare(npu_scope *scope, sqlite3 *db, const char *columns,
                                const npu_query *query)
{
    check_ids(scope, db, query);
    npu_text sql = {.scope = scope};
    npu_text_printf(&sql, "SELECT %s FROM run_data WHERE %s", columns,
                    query->only_failed   ? "error IS NOT NULL"
                    : query->with_failed ? "1"
                                         : "error IS NULL");
    for (size_t i = 0; i < query->id_count; i++)
        npu_text_printf(&sql, "%s%" PRId64 "%s", i ? "," : " AND id IN (", query->ids[i],
                        i + 1 == query->id_count ? ")" : "");
    npu_text_put(&sql, query->tag ? " AND tag = ?1" : "");
    if (query->detailed)
        npu_text_put(&sql, " AND (error IS NOT NULL OR id IN (SELECT run_id FROM region_data))");
    if (query->swept)
        npu_text_put(&sql, " AND id IN (SELECT run_id FROM latest_sweep WHERE newest_id >= "
                           "(SELECT max(id) FROM run_data))");
    if (query->where) {
        npu_condition condition = npu_read_condition(scope, query->where);
        check_expression(scope, db, query->where, condition.sql);
        if (condition.fault)
            npu_throw(scope, NPU_ERR_INVALID, "in \"%.200s\": %s", query->where, condition.fault);
        npu_text_printf(&sql, " AND (%s\n)", condition.sql);
    }
    npu_text_put(&sql, query->latest ? " ORDER BY id DESC LIMIT 1" : " ORDER BY id");
    sqlite3_stmt *runs = npu_sql_prepare(scope, db, sql.data);
    if (query->tag)
        sqlite3_bind_text(runs, 1, npu_valid_utf8(scope, query->tag), -1, SQLITE_STATIC);
    return runs;
}
