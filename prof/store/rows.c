#include "prof/store/rows.h"

#include <math.h>
#include <string.h>

#include "base/json.h"
#include "prof/store/database.h"

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

sqlite3_stmt *npu_sql_prepare(npu_scope *scope, sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement;
    const char *rest;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, &rest) != SQLITE_OK)
        npu_check(scope, npu_fail_database(db, scope->err));
    if (!npu_arena_defer(scope->arena, finalize, statement))
        npu_throw_memory(scope);
    if (*rest)
        npu_throw(scope, NPU_ERR_INVALID, "found more than one SQL statement");
    return statement;
}

bool npu_sql_step(npu_scope *scope, sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        npu_check(scope, npu_fail_database(sqlite3_db_handle(statement), scope->err));
    sqlite3_reset(statement);
    return false;
}

const char *npu_sql_names(npu_scope *scope, const npu_columns *columns)
{
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < columns->count; i++) {
        npu_text_put(&names, i ? ", " : "");
        npu_text_put(&names, columns->items[i].name);
    }
    return npu_text_string(&names);
}

sqlite3_stmt *npu_sql_prepare_insert(npu_scope *scope, sqlite3 *db, const char *table,
                                     const char *first, const npu_columns *columns)
{
    npu_text sql = {.scope = scope};
    npu_text_printf(&sql, "INSERT INTO %s (%s, %s) VALUES (?", table, first,
                    npu_sql_names(scope, columns));
    for (size_t i = 0; i < columns->count; i++)
        npu_text_put(&sql, ",?");
    npu_text_put(&sql, ")");
    return npu_sql_prepare(scope, db, sql.data);
}

/* SQLite stores a NULL string and a NaN as NULL. */
static int bind(npu_scope *scope, sqlite3_stmt *insert, int place, const npu_column *column,
                const void *row)
{
    if ((column->of_generation || column->of_workload) && npu_column_is_null(column, row))
        return sqlite3_bind_null(insert, place);
    switch (column->type) {
    case NPU_COLUMN_COUNT:
        return sqlite3_bind_int64(insert, place, NPU_FIELD(const int64_t, row, column));
    case NPU_COLUMN_REAL:
        return sqlite3_bind_double(insert, place, NPU_FIELD(const double, row, column));
    case NPU_COLUMN_FLAG:
        return sqlite3_bind_int(insert, place, npu_column_number(column, row) != 0);
    case NPU_COLUMN_STRINGS:
        return sqlite3_bind_text(insert, place,
                                 npu_strings_json(scope, NPU_FIELD(const npu_strings, row, column)),
                                 -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_text(insert, place, NPU_FIELD(const char *const, row, column), -1,
                                 SQLITE_STATIC);
    }
}

void npu_sql_insert(npu_scope *scope, sqlite3_stmt *insert, const npu_columns *columns,
                    const void *row)
{
    for (size_t i = 0; i < columns->count; i++)
        if (bind(scope, insert, (int)i + 2, &columns->items[i], row) != SQLITE_OK)
            npu_check(scope, npu_fail_database(sqlite3_db_handle(insert), scope->err));
    npu_sql_step(scope, insert);
}

const void *npu_sql_bytes(npu_scope *scope, sqlite3_stmt *query, int place)
{
    const void *bytes = sqlite3_column_text(query, place);
    if (!bytes && sqlite3_errcode(sqlite3_db_handle(query)) == SQLITE_NOMEM)
        npu_throw_memory(scope);
    return bytes;
}

const char *npu_sql_text(npu_scope *scope, sqlite3_stmt *query, int place)
{
    const char *text = npu_sql_bytes(scope, query, place);
    return text ? npu_valid_utf8(scope, text) : NULL;
}

static npu_strings read_strings(npu_scope *scope, const char *text)
{
    npu_strings strings = {0};
    if (!text || strcmp(text, "[]") == 0)
        return strings;
    const cJSON *array;
    if (npu_json_parse(&array, text, strlen(text), scope->arena, scope->err) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "a stored list of names"));
    strings.items = NPU_NEW(scope, const char *, (size_t)cJSON_GetArraySize(array));
    for (const cJSON *item = array->child; item; item = item->next)
        if (cJSON_IsString(item))
            strings.items[strings.count++] = item->valuestring;
    return strings;
}

/* A column's latest text. Rows repeat most of theirs, which then need no memory of their own. */
struct npu_column_memo {
    const char *text;
    npu_strings strings;
};

static const npu_column_memo *read_text(npu_scope *scope, const npu_row_reader *reader, int place)
{
    npu_column_memo *memo = &reader->memos[place];
    const char *text = npu_sql_bytes(scope, reader->query, place);
    if (text && memo->text && strcmp(text, memo->text) == 0)
        return memo;
    memo->text = text ? npu_valid_utf8(scope, text) : NULL;
    if (reader->columns->items[place].type == NPU_COLUMN_STRINGS)
        memo->strings = read_strings(scope, memo->text);
    return memo;
}

npu_row_reader npu_row_reader_of(npu_scope *scope, sqlite3_stmt *query, const npu_columns *columns)
{
    return (npu_row_reader){query, columns, NPU_NEW(scope, npu_column_memo, columns->count)};
}

void npu_sql_read(npu_scope *scope, const npu_row_reader *reader, void *row)
{
    sqlite3_stmt *query = reader->query;
    const npu_columns *columns = reader->columns;
    for (int i = 0; i < (int)columns->count; i++) {
        const npu_column *column = &columns->items[i];
        switch (column->type) {
        case NPU_COLUMN_COUNT:
            NPU_FIELD(int64_t, row, column) = sqlite3_column_int64(query, i);
            break;
        case NPU_COLUMN_REAL:
            NPU_FIELD(double, row, column) = sqlite3_column_type(query, i) == SQLITE_NULL
                                                 ? NAN
                                                 : sqlite3_column_double(query, i);
            break;
        case NPU_COLUMN_FLAG:
            NPU_FIELD(bool, row, column) = (sqlite3_column_int(query, i) != 0) != column->negated;
            break;
        case NPU_COLUMN_STRINGS:
            NPU_FIELD(npu_strings, row, column) = read_text(scope, reader, i)->strings;
            break;
        default: NPU_FIELD(const char *, row, column) = read_text(scope, reader, i)->text;
        }
    }
}
