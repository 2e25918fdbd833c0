#include "prof/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hw_settings.h"
#include "prof/database.h"
#include "prof/rows.h"
#include "prof/timeline.h"

struct npu_store {
    sqlite3 *db; /* NULL until the file exists */
    char path[];
};

static npu_status name_the_store(const npu_store *store, npu_status status, npu_error *err)
{
    return status == NPU_OK ? NPU_OK : npu_error_context(err, "store '%s'", store->path);
}

static bool folder_exists(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : NULL;
    struct stat info;
    bool exists = !folder || stat(folder, &info) == 0;
    free(folder);
    return exists;
}

static npu_status connect_store(npu_store *store, bool create, npu_error *err)
{
    if (store->db)
        return NPU_OK;
    struct stat info;
    bool exists = stat(store->path, &info) == 0;
    if (!store->path[0] || (exists && !S_ISREG(info.st_mode)))
        return npu_fail(err, NPU_ERR_INVALID, "not a regular file; give one such as runs.db");
    if (!exists && !folder_exists(store->path))
        return npu_fail(err, NPU_ERR_INVALID, "its folder does not exist");
    if (!exists && !create)
        return NPU_OK;
    return npu_database_open(&store->db, store->path, create, &npu_store_schema, err);
}

npu_status npu_store_open(npu_store **out, const char *path, npu_error *err)
{
    size_t size = strlen(path) + 1;
    npu_store *store = calloc(1, sizeof *store + size);
    if (!store)
        return npu_fail_memory(err);
    memcpy(store->path, path, size);
    npu_status status = name_the_store(store, connect_store(store, false, err), err);
    if (status == NPU_OK)
        *out = store;
    else
        npu_store_close(store);
    return status;
}

void npu_store_close(npu_store *store)
{
    if (store)
        sqlite3_close(store->db);
    free(store);
}

/* Runs `body`, which begins a transaction, and undoes what it does not commit. */
static npu_status transact(npu_store *store, bool create, void (*body)(npu_scope *, void *),
                           void *user, npu_error *err)
{
    npu_status status = connect_store(store, create, err);
    if (status == NPU_OK && store->db) {
        npu_arena statements = {0};
        status = npu_scope_run(&statements, err, body, user);
        npu_arena_free(&statements);
        npu_database_roll_back(store->db);
    }
    return name_the_store(store, status, err);
}

typedef struct {
    npu_store *store;
    npu_record *record;
} addition;

static void insert_rows(npu_scope *scope, sqlite3_stmt *insert, int64_t run_id,
                        const npu_columns *columns, const void *rows, size_t count)
{
    sqlite3_bind_int64(insert, 1, run_id);
    for (size_t i = 0; i < count; i++)
        npu_sql_insert(scope, insert, columns, (const char *)rows + i * columns->row_size);
}

static void add_record(npu_scope *scope, void *user)
{
    const addition *job = user;
    sqlite3 *db = job->store->db;
    npu_record *record = job->record;
    /* All that can be is made ready before the lock is taken. */
    size_t timeline_size;
    const void *timeline_bytes = npu_timeline_encode(scope, &record->timeline, &timeline_size);
    sqlite3_stmt *run = npu_sql_prepare_insert(scope, db, "run_data", "error", &npu_run_columns);
    sqlite3_stmt *region =
        npu_sql_prepare_insert(scope, db, "region_data", "run_id", &npu_region_columns);
    sqlite3_stmt *port =
        npu_sql_prepare_insert(scope, db, "port_data", "run_id", &npu_port_columns);
    sqlite3_stmt *line =
        npu_sql_prepare_insert(scope, db, "line_data", "run_id", &npu_line_columns);
    sqlite3_stmt *timeline =
        npu_sql_prepare(scope, db, "INSERT INTO timeline_data (run_id, bytes) VALUES (?, ?)");

    npu_check(scope, npu_database_execute(db, "BEGIN IMMEDIATE", scope->err));
    const char *error = record->error ? npu_valid_utf8(scope, record->error) : NULL;
    sqlite3_bind_text(run, 1, error, -1, SQLITE_STATIC);
    npu_sql_insert(scope, run, &npu_run_columns, record);
    int64_t id = sqlite3_last_insert_rowid(db);
    insert_rows(scope, region, id, &npu_region_columns, record->regions, record->region_count);
    insert_rows(scope, port, id, &npu_port_columns, record->ports, record->port_count);
    insert_rows(scope, line, id, &npu_line_columns, record->lines, record->line_count);
    sqlite3_bind_int64(timeline, 1, id);
    sqlite3_bind_blob64(timeline, 2, timeline_bytes, timeline_size, SQLITE_STATIC);
    npu_sql_step(scope, timeline);
    npu_check(scope, npu_database_execute(db, "COMMIT", scope->err));
    record->id = (uint64_t)id;
}

npu_status npu_store_add(npu_store *store, npu_record *record, npu_error *err)
{
    return transact(store, true, add_record, &(addition){store, record}, err);
}

typedef struct {
    npu_store *store;
    const npu_query *query;
    npu_arena *results;
    sqlite3_stmt *runs, *regions, *ports, *lines, *timeline;
    NPU_VEC(npu_record) records;
} selection;

static void *read_rows(npu_scope *scope, sqlite3_stmt *query, uint64_t run_id,
                       const npu_columns *columns, size_t *count)
{
    char *rows = NULL;
    size_t capacity = 0;
    sqlite3_bind_int64(query, 1, (int64_t)run_id);
    for (*count = 0; npu_sql_step(scope, query); ++*count) {
        if (*count == capacity)
            rows = npu_grow(scope, rows, &capacity, columns->row_size);
        npu_sql_read(scope, query, columns, rows + *count * columns->row_size);
    }
    return rows;
}

static void read_details(npu_scope *scope, const selection *job, npu_record *record)
{
    record->regions =
        read_rows(scope, job->regions, record->id, &npu_region_columns, &record->region_count);
    record->ports =
        read_rows(scope, job->ports, record->id, &npu_port_columns, &record->port_count);
    record->lines =
        read_rows(scope, job->lines, record->id, &npu_line_columns, &record->line_count);
    sqlite3_bind_int64(job->timeline, 1, (int64_t)record->id);
    while (npu_sql_step(scope, job->timeline)) {
        const void *bytes = sqlite3_column_blob(job->timeline, 0);
        size_t size = (size_t)sqlite3_column_bytes(job->timeline, 0);
        record->timeline = npu_timeline_decode(scope, bytes, size, record->region_count);
    }
}

static void read_records(npu_scope *scope, void *user)
{
    selection *job = user;
    while (npu_sql_step(scope, job->runs)) {
        int after_columns = (int)npu_run_columns.count;
        npu_record record = {.id = (uint64_t)sqlite3_column_int64(job->runs, after_columns),
                             .error = npu_sql_text(scope, job->runs, after_columns + 1)};
        npu_sql_read(scope, job->runs, &npu_run_columns, &record);
        npu_check(scope, npu_hw_read_dram_text(&record.hw, record.dram_device, scope->err));
        if (!job->query->summary)
            read_details(scope, job, &record);
        NPU_PUSH(scope, &job->records, record);
    }
}

static void check_ids(npu_scope *scope, sqlite3 *db, const npu_query *query)
{
    sqlite3_stmt *find = npu_sql_prepare(scope, db, "SELECT error FROM run_data WHERE id = ?");
    for (size_t i = 0; i < query->id_count; i++) {
        int64_t id = query->ids[i];
        sqlite3_bind_int64(find, 1, id);
        if (!npu_sql_step(scope, find))
            npu_throw(scope, NPU_ERR_INVALID, "there is no run %" PRId64, id);
        const char *error = npu_sql_text(scope, find, 0);
        if (error && !query->with_failed)
            npu_throw(scope, NPU_ERR_INVALID, "run %" PRId64 " failed: %s", id, error);
        sqlite3_reset(find);
    }
}

/* An expression that is whole, both bare and in brackets, cannot reach outside the brackets. */
static void check_expression(npu_scope *scope, sqlite3 *db, const char *where)
{
    static const char unknown[] = "no such column: ";
    sqlite3_stmt *statement = NULL;
    const char *sql = npu_format(scope, "SELECT 1 FROM run_data WHERE %s", where);
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    if (result == SQLITE_OK) {
        sqlite3_finalize(statement);
        sql = npu_format(scope, "SELECT 1 FROM run_data WHERE (%s\n)", where);
        result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
        sqlite3_finalize(statement);
    }
    if (result == SQLITE_OK)
        return;
    npu_status status = npu_fail_database(db, scope->err);
    const char *reason = npu_format(scope, "%s", scope->err->message);
    npu_suggestion column = {.typed = reason + strlen(unknown)};
    if (strncmp(reason, unknown, strlen(unknown)) == 0)
        for (size_t i = 0; i < npu_run_columns.count; i++)
            npu_suggest(&column, npu_run_columns.items[i].name);
    if (column.best)
        npu_throw(scope, status, "in \"%s\": %s; did you mean '%s'?", where, reason, column.best);
    npu_throw(scope, status, "in \"%s\": %s; expected a condition such as \"fps >= 500\"", where,
              reason);
}

static sqlite3_stmt *prepare_runs(npu_scope *scope, sqlite3 *db, const npu_query *query)
{
    npu_text sql = {.scope = scope};
    npu_text_printf(&sql, "SELECT %s, id, error FROM run_data WHERE %s",
                    npu_sql_names(scope, &npu_run_columns),
                    query->with_failed ? "1" : "error IS NULL");
    for (size_t i = 0; i < query->id_count; i++)
        npu_text_printf(&sql, "%s%" PRId64 "%s", i ? "," : " AND id IN (", query->ids[i],
                        i + 1 == query->id_count ? ")" : "");
    npu_text_put(&sql, query->tag ? " AND tag = ?1" : "");
    npu_text_put(&sql, query->point_key ? " AND point_key = ?2" : "");
    if (query->where) {
        check_expression(scope, db, query->where);
        npu_text_printf(&sql, " AND (%s\n)", query->where);
    }
    npu_text_put(&sql, query->latest ? " ORDER BY id DESC LIMIT 1" : " ORDER BY id");
    sqlite3_stmt *runs = npu_sql_prepare(scope, db, sql.data);
    if (query->tag)
        sqlite3_bind_text(runs, 1, npu_valid_utf8(scope, query->tag), -1, SQLITE_STATIC);
    if (query->point_key)
        sqlite3_bind_text(runs, 2, query->point_key, -1, SQLITE_STATIC);
    return runs;
}

static sqlite3_stmt *prepare_rows(npu_scope *scope, sqlite3 *db, const char *table,
                                  const npu_columns *columns)
{
    return npu_sql_prepare(scope, db,
                           npu_format(scope, "SELECT %s FROM %s WHERE run_id = ? ORDER BY rowid",
                                      npu_sql_names(scope, columns), table));
}

static void select_records(npu_scope *scope, void *user)
{
    selection *job = user;
    sqlite3 *db = job->store->db;
    npu_check(scope, npu_database_execute(db, "BEGIN", scope->err));
    check_ids(scope, db, job->query);
    job->runs = prepare_runs(scope, db, job->query);
    job->regions = prepare_rows(scope, db, "region_data", &npu_region_columns);
    job->ports = prepare_rows(scope, db, "port_data", &npu_port_columns);
    job->lines = prepare_rows(scope, db, "line_data", &npu_line_columns);
    job->timeline = npu_sql_prepare(scope, db, "SELECT bytes FROM timeline_data WHERE run_id = ?");
    npu_check(scope, npu_scope_run(job->results, scope->err, read_records, job));
}

npu_status npu_store_select(npu_record **records, size_t *count, npu_store *store,
                            const npu_query *query, npu_arena *arena, npu_error *err)
{
    selection job = {.store = store, .query = query, .results = arena};
    NPU_TRY(transact(store, false, select_records, &job, err));
    if (!store->db && query->id_count)
        return npu_fail(err, NPU_ERR_INVALID, "store '%s' does not exist", store->path);
    *records = job.records.items;
    *count = job.records.count;
    return NPU_OK;
}
