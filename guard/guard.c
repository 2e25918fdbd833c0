#include "guard/guard.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/hardware.h"
#include "base/math.h"
#include "guard/output_folder.h"
#include "inputs/inputs.h"
#include "runtime/model.h"
#include "runtime/options.h"

enum { LEAST_PAGE_BYTES = 512, MOST_LINKS = 40 };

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

/* The database beside which SQLite would keep a file of this name; or else the path itself. */
static const char *database_of(npu_scope *scope, const char *path)
{
    static const char *const endings[] = {"-journal", "-wal", "-shm"};
    const char *dash = strrchr(path, '-');
    for (size_t i = 0; dash && i < NPU_COUNT(endings); i++)
        if (strcmp(dash, endings[i]) == 0)
            return npu_format(scope, "%.*s", (int)(dash - path), path);
    return path;
}

static _Noreturn void refuse(npu_scope *scope, const char *path, const char *role, const char *lost)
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
        refuse(scope, path, source->role, source->path);
    const char *database = database_of(scope, path);
    if (is_database(scope, file_of(path)) || (database != path && is_database(scope, database)))
        refuse(scope, path, "a store or another database", database);
}

void npu_sources_gather(npu_scope *scope, npu_sources *sources, const gpnpu_model *model,
                        const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                        const gpnpu_options *options)
{
    if (model)
        npu_sources_join(scope, sources, &model->sources);
    if (hw)
        npu_sources_join(scope, sources, &hw->sources);
    if (inputs)
        npu_sources_join(scope, sources, &inputs->sources);
    npu_sources_join(scope, sources, &options->sources);
    for (size_t i = 0; i < options->conversion.samples.count; i++)
        if (options->conversion.samples.items[i])
            npu_sources_join(scope, sources, &options->conversion.samples.items[i]->sources);
}

/* As realpath, for a path of which the end may not exist yet. */
static const char *place_of(npu_scope *scope, const char *path, int links_left)
{
    char found[PATH_MAX];
    if (realpath(path, found))
        return npu_format(scope, "%s", found);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (strcmp(path, ".") == 0 || slash == path || strlen(path) >= PATH_MAX)
        return path;
    const char *folder = place_of(
        scope, slash ? npu_format(scope, "%.*s", (int)(slash - path), path) : ".", links_left);
    ssize_t length = links_left ? readlink(path, found, sizeof found) : 0;
    if (length > 0)
        return place_of(scope,
                        npu_format(scope, "%s%s%.*s", *found == '/' ? "" : folder,
                                   *found == '/' ? "" : "/", (int)length, found),
                        links_left - 1);
    if (strcmp(name, "..") == 0 && strchr(folder, '/'))
        return npu_format(scope, "%.*s", (int)(strrchr(folder, '/') - folder), folder);
    return !*name || strcmp(name, ".") == 0 ? folder : npu_format(scope, "%s/%s", folder, name);
}

static bool covers(npu_scope *scope, const npu_destination *claim, const char *place)
{
    size_t length = strlen(claim->place);
    if (claim->kind == GPNPU_OUTPUT_STORE)
        place = database_of(scope, place);
    if (strncmp(place, claim->place, length) != 0)
        return false;
    return !place[length] || (claim->kind == GPNPU_OUTPUT_FOLDER && place[length] == '/' &&
                              npu_is_output_folder_name(place + length + 1));
}

void npu_guard_claim(npu_scope *scope, npu_destinations *claims, const npu_sources *sources,
                     gpnpu_output_kind kind, const char *path)
{
    if (kind == GPNPU_OUTPUT_FILE)
        npu_guard_file(scope, sources, path);
    else if (kind == GPNPU_OUTPUT_FOLDER)
        npu_guard_output_folder(scope, sources, path);
    else if (kind != GPNPU_OUTPUT_STORE) /* which refuses any other file itself */
        npu_throw(scope, NPU_ERR_INVALID, "%d is not a gpnpu_output_kind", (int)kind);
    struct stat about;
    if (strcmp(path, "-") == 0 ||
        (stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)))
        return;
    npu_destination claim = {kind, npu_format(scope, "%s", path), NULL};
    claim.place = place_of(scope, claim.path, MOST_LINKS);
    for (const npu_destination *other = claims->items; other != NPU_END(*claims); other++)
        if (covers(scope, other, claim.place) || covers(scope, &claim, other->place))
            refuse(scope, path, other->kind == GPNPU_OUTPUT_STORE ? "the store" : "another output",
                   other->path);
    NPU_PUSH(scope, claims, claim);
}
