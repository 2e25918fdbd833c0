#include "guard/guard.h"

#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

#include "base/math.h"

enum { LEAST_PAGE_BYTES = 512 };

/* It reads through SQLite, since closing another descriptor would drop this process's locks. */
static bool is_database(npu_scope *scope, const char *path)
{
    static const char magic[] = "SQLite format 3";
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size < LEAST_PAGE_BYTES)
        return false;
    sqlite3 *db;
    sqlite3_file *file = NULL;
    char start[sizeof magic] = "";
    int code = sqlite3_open_v2(*path == '/' ? path : npu_format(scope, "./%s", path), &db,
                               SQLITE_OPEN_READONLY, NULL);
    if (code == SQLITE_OK)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (file && file->pMethods)
        file->pMethods->xRead(file, start, sizeof start, 0);
    sqlite3_close(db);
    if (code == SQLITE_NOMEM)
        npu_throw_memory(scope);
    return memcmp(start, magic, sizeof magic) == 0;
}

const char *npu_database_of(npu_scope *scope, const char *path)
{
    static const char *const endings[] = {"-journal", "-wal", "-shm"};
    const char *dash = strrchr(path, '-');
    for (size_t i = 0; dash && i < NPU_COUNT(endings); i++)
        if (strcmp(dash, endings[i]) == 0)
            return npu_format(scope, "%.*s", (int)(dash - path), path);
    return path;
}

void npu_refuse_to_replace(npu_scope *scope, const char *path, const char *role, const char *lost)
{
    npu_throw(scope, NPU_ERR_INVALID, "writing '%s' would replace %s, %s; write somewhere else",
              path, role, lost);
}

static const char *file_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "/dev/stdout" : path;
}

void npu_guard_file(npu_scope *scope, const npu_sources *sources, const char *path)
{
    const npu_source *source = sources ? npu_sources_find(scope, sources, file_of(path)) : NULL;
    if (source)
        npu_refuse_to_replace(scope, path, source->role, source->path);
    const char *database = npu_database_of(scope, path);
    if (is_database(scope, file_of(path)) || (database != path && is_database(scope, database)))
        npu_refuse_to_replace(scope, path, "a store or another database", database);
}
