#include "prof/store/database.h"

#include <stdint.h>
#include <string.h>

#include "base/text.h"

enum { HEADER_BYTES = 100, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 };

npu_status npu_fail_database(sqlite3 *db, npu_error *err)
{
    int code = sqlite3_errcode(db) & 0xFF;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return npu_fail(err, NPU_ERR_INVALID, "the file is damaged (%s)", sqlite3_errmsg(db));
    if (code == SQLITE_NOMEM)
        return npu_fail_memory(err);
    bool bad_input = code == SQLITE_ERROR || code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH;
    char reason[128];
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(db) : 0;
    return npu_fail(err, bad_input ? NPU_ERR_INVALID : NPU_ERR_HOST, "%s",
                    cause ? strerror_r(cause, reason, sizeof reason) : sqlite3_errmsg(db));
}

npu_status npu_database_execute(sqlite3 *db, const char *script, npu_error *err)
{
    if (sqlite3_exec(db, script, NULL, NULL, NULL) != SQLITE_OK)
        return npu_fail_database(db, err);
    return NPU_OK;
}

bool npu_database_roll_back(sqlite3 *db)
{
    if (!sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return sqlite3_get_autocommit(db);
}

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static npu_status check_version(uint32_t version, const npu_schema *schema, npu_error *err)
{
    if (version <= (uint32_t)schema->version)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_UNSUPPORTED,
                    "a newer gpnpu wrote it (schema %u; this one knows up to %d); upgrade, or use "
                    "another file",
                    version, schema->version);
}

/* Looks before SQLite does, which would recover or checkpoint someone else's database. It reads
 * through SQLite's descriptor, since closing another would drop this process's locks. */
static npu_status check_header(sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    static const char magic[] = "SQLite format 3";
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods || file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return npu_fail(err, NPU_ERR_HOST, "cannot read the file");
    /* SQLite reports a size of 0 for a file of one byte, so the byte is read all the same. */
    uint8_t header[HEADER_BYTES] = {0};
    if (size == 0 && file->pMethods->xRead(file, header, 1, 0) != SQLITE_OK)
        return NPU_OK;
    int result = file->pMethods->xRead(file, header, sizeof header, 0);
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return npu_fail(err, NPU_ERR_HOST, "cannot read the file");
    if (memcmp(header, magic, sizeof magic) != 0)
        return npu_fail(err, NPU_ERR_INVALID,
                        "not a gpnpu store, nor any SQLite database; use another file");
    if (big_endian(header + APPLICATION_ID_AT) != NPU_STORE_APPLICATION_ID)
        return npu_fail(err, NPU_ERR_INVALID,
                        "not a gpnpu store, but another program's database; use another file");
    return check_version(big_endian(header + USER_VERSION_AT), schema, err);
}

static npu_status read_version(int *version, sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    sqlite3_stmt *query = NULL;
    npu_status status;
    if (sqlite3_prepare_v2(db, "PRAGMA user_version", -1, &query, NULL) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW) {
        *version = sqlite3_column_int(query, 0);
        status = check_version((uint32_t)*version, schema, err);
    } else {
        status = npu_fail_database(db, err);
    }
    sqlite3_finalize(query);
    return status;
}

static npu_status migrate(sqlite3 *db, int version, const npu_schema *schema, npu_error *err)
{
    /* Pages spilled before the first commit would leave a file without a header, which others, or
     * the next process after a crash, would not know as a store. */
    const char *file = sqlite3_db_filename(db, "main");
    if (version == 0 && file && *file)
        NPU_TRY(npu_database_execute(db, "PRAGMA cache_spill = 1000000000", err));
    if (version == 0 && schema->fresh) {
        NPU_TRY(npu_database_execute(db, schema->fresh, err));
        version = schema->version;
    }
    for (; version < schema->version; version++)
        NPU_TRY(npu_database_execute(db, schema->steps[version], err));
    npu_phrase stamp = npu_phrase_of("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                     NPU_STORE_APPLICATION_ID, version);
    return npu_database_execute(db, stamp.text, err);
}

npu_status npu_database_begin_writing(sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    int version = 0;
    NPU_TRY(npu_database_execute(db, "BEGIN IMMEDIATE", err));
    NPU_TRY(read_version(&version, db, schema, err));
    return version == schema->version ? NPU_OK : migrate(db, version, schema, err);
}

/* Turns the connection to an upgraded copy in memory, which refuses changes as the file does. */
static npu_status begin_reading_copy(sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    sqlite3_int64 size, no_limit = INT64_MAX;
    unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);
    if (!bytes)
        return npu_fail_memory(err);
    if (sqlite3_deserialize(db, "main", bytes, size, size,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE))
        return npu_fail_database(db, err);
    sqlite3_file_control(db, "main", SQLITE_FCNTL_SIZE_LIMIT, &no_limit);
    npu_status status = npu_database_begin_writing(db, schema, err);
    NPU_TRY(npu_database_execute(db, "PRAGMA query_only = 1", err));
    return status;
}

npu_status npu_database_begin_reading(sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    int version = 0;
    NPU_TRY(npu_database_execute(db, "BEGIN", err));
    NPU_TRY(read_version(&version, db, schema, err));
    if (version == schema->version)
        return NPU_OK;
    /* A reader that asked for the write lock could not wait for it. */
    NPU_TRY(npu_database_execute(db, "ROLLBACK", err));
    npu_status status = npu_database_begin_writing(db, schema, err);
    if (status != NPU_OK && version && (sqlite3_errcode(db) & 0xFF) == SQLITE_READONLY &&
        npu_database_roll_back(db))
        status = begin_reading_copy(db, schema, err);
    NPU_TRY(status);
    return npu_database_execute(db, "COMMIT; BEGIN", err);
}

static npu_status prepare_connection(sqlite3 *db, const npu_schema *schema, npu_error *err)
{
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return check_header(db, schema, err);
}

npu_status npu_database_open(sqlite3 **out, const char *path, unsigned how,
                             const npu_schema *schema, npu_error *err)
{
    /* With a folder in front, "file:x" and ":memory:" are names like any other. */
    char *file = sqlite3_mprintf("%s%s", path[0] == '/' ? "" : "./", path);
    if (!file)
        return npu_fail_memory(err);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
                (how & NPU_DATABASE_CREATE ? SQLITE_OPEN_CREATE : 0);
    const char *system = how & NPU_DATABASE_UNSHARED ? "unix-none" : NULL;
    npu_status status = sqlite3_open_v2(file, out, flags, system) == SQLITE_OK
                            ? prepare_connection(*out, schema, err)
                            : npu_fail_database(*out, err);
    sqlite3_free(file);
    if (status != NPU_OK) {
        sqlite3_close(*out);
        *out = NULL;
    }
    return status;
}

npu_status npu_database_open_temporary(sqlite3 **out, npu_error *err)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_CREATE;
    if (sqlite3_open_v2("", out, flags, NULL) == SQLITE_OK)
        return NPU_OK;
    npu_status status = npu_fail_database(*out, err);
    sqlite3_close(*out);
    *out = NULL;
    return status;
}

npu_status npu_database_copy(sqlite3 *db, const char *path, const npu_schema *schema,
                             npu_error *err)
{
    sqlite3 *copy = NULL;
    NPU_TRY(
        npu_database_open(&copy, path, NPU_DATABASE_CREATE | NPU_DATABASE_UNSHARED, schema, err));
    npu_status status = npu_database_execute(copy, "PRAGMA journal_mode = OFF", err);
    if (status == NPU_OK) {
        sqlite3_backup *backup = sqlite3_backup_init(copy, "main", db, "main");
        bool is_whole = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
        if (sqlite3_backup_finish(backup) != SQLITE_OK || !is_whole)
            status = npu_fail_database(copy, err);
    }
    sqlite3_close(copy);
    return status;
}
