#include "prof/store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "hw/hw_settings.h"
#include "prof/store/database.h"
#include "prof/store/query.h"
#include "prof/store/rows.h"
#include "prof/store/timeline.h"

struct npu_store {
    sqlite3 *db; /* NULL until the file exists */
    bool is_scratch, is_unshared;
    npu_lock_wait wait;
    char path[];
};

static npu_status name_the_store(const npu_store *store, npu_status status, npu_error *err)
{
    if (status == NPU_OK || store->is_scratch)
        return status;
    return npu_error_context(err, "store '%s'", store->path);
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
    if (store->is_scratch)
        return npu_database_open_temporary(&store->db, err);
    struct stat info;
    bool exists = stat(store->path, &info) == 0;
    if (!store->path[0] || (exists && !S_ISREG(info.st_mode)))
        return npu_fail(err, NPU_ERR_INVALID, "not a regular file; give one such as runs.db");
    if (!exists && !folder_exists(store->path))
        return npu_fail(err, NPU_ERR_INVALID, "its folder does not exist");
    if (!exists && !create)
        return NPU_OK;
    unsigned how =
        (create ? NPU_DATABASE_CREATE : 0) | (store->is_unshared ? NPU_DATABASE_UNSHARED : 0);
    return npu_database_open(&store->db, store->path, how, &npu_store_schema, err);
}

static npu_status open_file(npu_store **out, const char *path, bool is_unshared, npu_error *err)
{
    size_t size = strlen(path) + 1;
    npu_store *store = calloc(1, sizeof *store + size);
    if (!store)
        return npu_fail_memory(err);
    memcpy(store->path, path, size);
    store->wait.path = store->path;
    store->is_unshared = is_unshared;
    npu_status status = name_the_store(store, connect_store(store, false, err), err);
    if (status == NPU_OK)
        *out = store;
    else
        npu_store_close(store);
    return status;
}

npu_status npu_store_open(npu_store **out, const char *path, npu_error *err)
{
    return open_file(out, path, false, err);
}

npu_status npu_store_open_unshared(npu_store **out, const char *path, npu_error *err)
{
    return open_file(out, path, true, err);
}

npu_status npu_store_open_scratch(npu_store **out, npu_error *err)
{
    *out = calloc(1, sizeof **out + 1);
    if (!*out)
        return npu_fail_memory(err);
    (*out)->is_scratch = true;
    return NPU_OK;
}

void npu_store_spare_disk(npu_store *scratch)
{
    npu_error ignored;
    if (connect_store(scratch, true, &ignored) == NPU_OK)
        npu_database_execute(scratch->db, "PRAGMA cache_size = -262144", &ignored);
}

void npu_store_close(npu_store *store)
{
    if (store)
        sqlite3_close(store->db);
    free(store);
}

npu_wait_listener npu_store_listen(npu_store *store, npu_wait_listener listener)
{
    npu_wait_listener before = store->wait.listener;
    store->wait.listener = listener;
    return before;
}

npu_lock_wait *npu_store_wait(npu_store *store)
{
    return &store->wait;
}

bool npu_store_is_held(const npu_store *store)
{
    return store->wait.outcome == NPU_WAIT_TIMED_OUT;
}

typedef struct {
    npu_store *store;
    const char *path;
} destination;

static void export_store(npu_scope *scope, void *user)
{
    const destination *job = user;
    const char *part = npu_format(scope, "%s.part", job->path);
    npu_check(scope, connect_store(job->store, true, scope->err));
    unlink(part);
    if (npu_database_copy(job->store->db, part, &npu_store_schema, scope->err) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "store '%s'", part));
    if (rename(part, job->path) != 0)
        npu_check(scope, npu_fail_file(scope->err, errno, "write", job->path));
}

npu_status npu_store_export(npu_store *store, const char *path, npu_error *err)
{
    return npu_scope_run(NULL, err, export_store, &(destination){store, path});
}

typedef enum { READING, CHANGING, ADDING } access_kind;

/* Runs `body` as one transaction. Without a file there is nothing to read or change. */
static npu_status transact(npu_store *store, access_kind kind, void (*body)(npu_scope *, void *),
                           void *user, npu_error *err)
{
    npu_status status = connect_store(store, kind == ADDING, err);
    sqlite3 *db = store->db;
    if (status != NPU_OK || !db)
        return name_the_store(store, status, err);
    /* Only a deletion needs them, to cascade, and they cost an added row a look-up. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FKEY, kind == CHANGING, NULL);
    npu_lock_wait_begin(&store->wait, db);
    status = kind == READING ? npu_database_begin_reading(db, &npu_store_schema, err)
                             : npu_database_begin_writing(db, &npu_store_schema, err);
    if (status == NPU_OK)
        status = npu_scope_run(NULL, err, body, user);
    if (status == NPU_OK)
        status = npu_database_execute(db, "COMMIT", err);
    if (status != NPU_OK)
        status = npu_lock_wait_explain(&store->wait, err);
    else if (kind != READING)
        store->wait.reader_stays = false;
    if (!npu_database_roll_back(db) && !store->is_scratch) {
        sqlite3_close(db);
        store->db = NULL;
    }
    return name_the_store(store, status, err);
}

typedef struct {
    npu_store *store;
    const npu_batch *batch;
    size_t added;
    int64_t *ids; /* which the records get once they are committed */
    sqlite3_stmt *alike, *run, *region, *port, *line, *option, *step, *token, *entry, *timeline;
} addition;

/* `*insert` is prepared when it is first needed. */
static void insert_rows(npu_scope *scope, sqlite3 *db, sqlite3_stmt **insert, const char *table,
                        const npu_columns *columns, int64_t run_id, const void *rows, size_t count)
{
    if (count && !*insert)
        *insert = npu_sql_prepare_insert(scope, db, table, "run_id", columns);
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_int64(*insert, 1, run_id);
        npu_sql_insert(scope, *insert, columns, (const char *)rows + i * columns->row_size);
    }
}

static int64_t add_record(npu_scope *scope, addition *job, const npu_record *record)
{
    sqlite3 *db = job->store->db;
    const char *error = record->error ? npu_valid_utf8(scope, record->error) : NULL;
    sqlite3_bind_text(job->run, 1, error, -1, SQLITE_STATIC);
    npu_sql_insert(scope, job->run, &npu_run_columns, record);
    int64_t id = sqlite3_last_insert_rowid(db);
    insert_rows(scope, db, &job->region, "region_data", &npu_region_columns, id, record->regions,
                record->region_count);
    insert_rows(scope, db, &job->port, "port_data", &npu_port_columns, id, record->ports,
                record->port_count);
    insert_rows(scope, db, &job->line, "line_data", &npu_line_columns, id, record->lines,
                record->line_count);
    insert_rows(scope, db, &job->option, "option_data", &npu_option_columns, id,
                record->options.items, record->options.count);
    insert_rows(scope, db, &job->step, "step_data", &npu_step_columns, id, record->steps,
                record->step_count);
    insert_rows(scope, db, &job->token, "token_data", &npu_token_columns, id, record->tokens,
                record->token_count);
    insert_rows(scope, db, &job->entry, "entry_data", &npu_entry_columns, id, record->entries,
                record->entry_count);
    if (!record->timeline.bin_count && !record->timeline.span_count)
        return id;
    size_t size;
    const void *timeline = npu_timeline_encode(scope, &record->timeline, &size);
    sqlite3_bind_int64(job->timeline, 1, id);
    sqlite3_bind_blob64(job->timeline, 2, timeline, size, SQLITE_STATIC);
    npu_sql_step(scope, job->timeline);
    return id;
}

/* The id of the stored record that makes this one needless, or 0. */
static int64_t find_alike(npu_scope *scope, addition *job, size_t place)
{
    const npu_batch *batch = job->batch;
    const npu_record *record = batch->records[place];
    if (batch->unless == NPU_UNLESS_NOTHING)
        return 0;
    if (!job->alike)
        job->alike =
            npu_sql_prepare(scope, job->store->db,
                            "SELECT id FROM run_data WHERE point_key = ?1 AND model IS ?2 "
                            "AND tag IS ?3 AND error IS ?4 AND (?5 IS NULL OR created = ?5) "
                            "AND (NOT ?7 OR EXISTS (SELECT 1 FROM region_data WHERE run_id = id)) "
                            "ORDER BY id DESC LIMIT 1 OFFSET ?6");
    const char *texts[] = {record->point_key, record->model, record->tag, record->error,
                           batch->unless == NPU_UNLESS_SAME_RUN ? record->created : NULL};
    for (int i = 0; i < 5; i++)
        sqlite3_bind_text(job->alike, i + 1, texts[i], -1, SQLITE_STATIC);
    sqlite3_bind_int64(job->alike, 6, batch->twins ? (int64_t)batch->twins[place] : 0);
    sqlite3_bind_int(job->alike, 7, batch->unless == NPU_UNLESS_SAME_POINT && record->region_count);
    int64_t id = npu_sql_step(scope, job->alike) ? sqlite3_column_int64(job->alike, 0) : 0;
    sqlite3_reset(job->alike);
    return id;
}

static void add_records(npu_scope *scope, void *user)
{
    addition *job = user;
    sqlite3 *db = job->store->db;
    job->run = npu_sql_prepare_insert(scope, db, "run_data", "error", &npu_run_columns);
    job->timeline =
        npu_sql_prepare(scope, db, "INSERT INTO timeline_data (run_id, bytes) VALUES (?, ?)");
    for (size_t i = 0; i < job->batch->count; i++) {
        job->ids[i] = find_alike(scope, job, i);
        job->added += !job->ids[i];
        if (!job->ids[i])
            job->ids[i] = add_record(scope, job, job->batch->records[i]);
    }
}

npu_status npu_store_add_all(npu_store *store, npu_batch *batch, npu_error *err)
{
    addition job = {store, batch, .ids = calloc(batch->count + 1, sizeof *job.ids)};
    if (!job.ids)
        return npu_fail_memory(err);
    npu_status status = transact(store, ADDING, add_records, &job, err);
    for (size_t i = 0; status == NPU_OK && i < batch->count; i++)
        batch->records[i]->id = (uint64_t)job.ids[i];
    batch->added = status == NPU_OK ? job.added : 0;
    free(job.ids);
    return status;
}

npu_status npu_store_add(npu_store *store, npu_record *record, npu_error *err)
{
    return npu_store_add_all(store, &(npu_batch){.records = &record, .count = 1}, err);
}

typedef struct {
    npu_store *store;
    const int64_t *ids;
    size_t count;
} id_list;

static void execute_for_each(npu_scope *scope, const id_list *job, const char *sql)
{
    sqlite3_stmt *statement = npu_sql_prepare(scope, job->store->db, sql);
    for (size_t i = 0; i < job->count; i++) {
        sqlite3_bind_int64(statement, 1, job->ids[i]);
        npu_sql_step(scope, statement);
    }
}

static void delete_records(npu_scope *scope, void *user)
{
    execute_for_each(scope, user, "DELETE FROM run_data WHERE id = ?");
}

npu_status npu_store_delete(npu_store *store, const int64_t *ids, size_t count, npu_error *err)
{
    return transact(store, CHANGING, delete_records, &(id_list){store, ids, count}, err);
}

static void replace_sweep(npu_scope *scope, void *user)
{
    const id_list *job = user;
    npu_check(scope, npu_database_execute(job->store->db, "DELETE FROM latest_sweep", scope->err));
    execute_for_each(scope, job, "REPLACE INTO latest_sweep SELECT ?, max(id) FROM run_data");
}

npu_status npu_store_note_sweep(npu_store *store, const int64_t *ids, size_t count, npu_error *err)
{
    return transact(store, CHANGING, replace_sweep, &(id_list){store, ids, count}, err);
}

typedef struct {
    npu_store *store;
    const npu_query *query;
    npu_arena *results;
    npu_record_taker *take;
    void *user;
    npu_row_reader runs, regions, ports, lines, options, steps, tokens, entries;
    sqlite3_stmt *timeline;
} selection;

static void *read_rows(npu_scope *scope, const npu_row_reader *reader, uint64_t run_id,
                       size_t *count)
{
    char *rows = NULL;
    size_t capacity = 0, row_size = reader->columns->row_size;
    sqlite3_bind_int64(reader->query, 1, (int64_t)run_id);
    for (*count = 0; npu_sql_step(scope, reader->query); ++*count) {
        if (*count == capacity)
            rows = npu_grow(scope, rows, &capacity, row_size);
        npu_sql_read(scope, reader, rows + *count * row_size);
    }
    return rows;
}

static void read_details(npu_scope *scope, const selection *job, npu_record *record)
{
    record->regions = read_rows(scope, &job->regions, record->id, &record->region_count);
    record->ports = read_rows(scope, &job->ports, record->id, &record->port_count);
    record->lines = read_rows(scope, &job->lines, record->id, &record->line_count);
    record->options.items = read_rows(scope, &job->options, record->id, &record->options.count);
    record->options.capacity = record->options.count;
    record->steps = read_rows(scope, &job->steps, record->id, &record->step_count);
    record->tokens = read_rows(scope, &job->tokens, record->id, &record->token_count);
    record->entries = read_rows(scope, &job->entries, record->id, &record->entry_count);
    sqlite3_bind_int64(job->timeline, 1, (int64_t)record->id);
    while (!job->query->no_timeline && npu_sql_step(scope, job->timeline)) {
        const void *bytes = npu_sql_bytes(scope, job->timeline, 0);
        size_t size = (size_t)sqlite3_column_bytes(job->timeline, 0);
        record->timeline = npu_timeline_decode(scope, bytes, size, record->region_count);
    }
}

static void read_records(npu_scope *scope, void *user)
{
    selection *job = user;
    sqlite3_stmt *runs = job->runs.query;
    int after_columns = (int)npu_run_columns.count;
    npu_record previous = {0};
    while (npu_sql_step(scope, runs)) {
        npu_record record = {.id = (uint64_t)sqlite3_column_int64(runs, after_columns),
                             .error = npu_sql_text(scope, runs, after_columns + 1)};
        npu_sql_read(scope, &job->runs, &record);
        if (record.dram_device == previous.dram_device)
            record.hw.dram = previous.hw.dram;
        else
            npu_check(scope, npu_hw_read_dram_text(&record.hw, record.dram_device, scope->err));
        if (!job->query->summary)
            read_details(scope, job, &record);
        job->take(scope, &record, job->user);
        previous = record;
    }
}

static npu_row_reader prepare_rows(npu_scope *scope, sqlite3 *db, const char *table,
                                   const npu_columns *columns)
{
    const char *sql = npu_format(scope, "SELECT %s FROM %s WHERE run_id = ? ORDER BY rowid",
                                 npu_sql_names(scope, columns), table);
    return npu_row_reader_of(scope, npu_sql_prepare(scope, db, sql), columns);
}

static void select_records(npu_scope *scope, void *user)
{
    selection *job = user;
    sqlite3 *db = job->store->db;
    const char *columns =
        npu_format(scope, "%s, id, error", npu_sql_names(scope, &npu_run_columns));
    job->runs = npu_row_reader_of(scope, npu_query_prepare(scope, db, columns, job->query),
                                  &npu_run_columns);
    if (!job->query->summary) {
        job->regions = prepare_rows(scope, db, "region_data", &npu_region_columns);
        job->ports = prepare_rows(scope, db, "port_data", &npu_port_columns);
        job->lines = prepare_rows(scope, db, "line_data", &npu_line_columns);
        job->options = prepare_rows(scope, db, "option_data", &npu_option_columns);
        job->steps = prepare_rows(scope, db, "step_data", &npu_step_columns);
        job->tokens = prepare_rows(scope, db, "token_data", &npu_token_columns);
        job->entries = prepare_rows(scope, db, "entry_data", &npu_entry_columns);
        job->timeline =
            npu_sql_prepare(scope, db, "SELECT bytes FROM timeline_data WHERE run_id = ?");
    }
    npu_check(scope, npu_scope_run(job->results, scope->err, read_records, job));
}

/* For a store that has no file to try it on. */
static npu_status check_condition(const char *where, npu_arena *arena, npu_error *err)
{
    npu_store *empty;
    npu_store_entry *none;
    size_t count;
    NPU_TRY(npu_store_open_scratch(&empty, err));
    npu_status status =
        npu_store_list(&none, &count, empty, &(npu_query){.where = where}, arena, err);
    npu_store_close(empty);
    return status;
}

npu_status npu_store_select(npu_store *store, const npu_query *query, npu_record_taker *take,
                            void *user, npu_arena *arena, npu_error *err)
{
    selection job = {store, query, arena, take, .user = user};
    NPU_TRY(transact(store, READING, select_records, &job, err));
    if (!store->db && query->where)
        NPU_TRY(check_condition(query->where, arena, err));
    if (!store->db && query->id_count)
        return npu_fail(err, NPU_ERR_INVALID, "store '%s' does not exist", store->path);
    return NPU_OK;
}

typedef struct {
    const npu_query *query;
    npu_record *const *places;
} placement;

static void put_in_place(npu_scope *scope, const npu_record *record, void *user)
{
    (void)scope;
    const placement *job = user;
    for (size_t i = 0; i < job->query->id_count; i++)
        if (job->query->ids[i] == (int64_t)record->id)
            *job->places[i] = *record;
}

npu_status npu_store_read(npu_record *const *places, npu_store *store, const npu_query *query,
                          npu_arena *arena, npu_error *err)
{
    for (size_t i = 0; i < query->id_count; i++)
        places[i]->id = 0;
    return npu_store_select(store, query, put_in_place, &(placement){query, places}, arena, err);
}

static uint64_t hash_more(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) + 1 : 0, hash);
}

uint64_t npu_point_identity(const npu_record *record)
{
    uint64_t hash = hash_more(hash_more(0, record->point_key), record->model);
    return hash_more(hash_more(hash, record->tag), record->error);
}

typedef struct {
    npu_store *store;
    const npu_query *query;
    npu_arena *results;
    sqlite3_stmt *runs;
    NPU_VEC(npu_store_entry) entries;
} listing;

static void read_entries(npu_scope *scope, void *user)
{
    listing *job = user;
    while (npu_sql_step(scope, job->runs)) {
        const char *texts[5];
        for (int i = 0; i < 5; i++)
            texts[i] = npu_sql_bytes(scope, job->runs, i + 1);
        uint64_t point = npu_point_identity(&(npu_record){
            .point_key = texts[0], .model = texts[1], .tag = texts[2], .error = texts[3]});
        NPU_PUSH(scope, &job->entries,
                 (npu_store_entry){sqlite3_column_int64(job->runs, 0), point,
                                   hash_more(point, texts[4])});
    }
}

static void list_entries(npu_scope *scope, void *user)
{
    listing *job = user;
    job->runs = npu_query_prepare(scope, job->store->db,
                                  "id, point_key, model, tag, error, created", job->query);
    npu_check(scope, npu_scope_run(job->results, scope->err, read_entries, job));
}

npu_status npu_store_list(npu_store_entry **entries, size_t *count, npu_store *store,
                          const npu_query *query, npu_arena *arena, npu_error *err)
{
    listing job = {.store = store, .query = query, .results = arena};
    NPU_TRY(transact(store, READING, list_entries, &job, err));
    *entries = job.entries.items;
    *count = job.entries.count;
    return NPU_OK;
}
