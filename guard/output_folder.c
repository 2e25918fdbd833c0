#include "guard/output_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/npy.h"
#include "base/text.h"
#include "guard/data_sets.h"
#include "guard/guard.h"

/* It has a line for each output, with its hash and its name. */
#define LIST_NAME ".written-by-gpnpu"

typedef struct {
    const char *path, *line;
    size_t index;
} old_output;

typedef NPU_VEC(old_output) old_outputs;

static npu_phrase name_of(size_t index)
{
    return npu_phrase_of("output_%zu.npy", index);
}

static bool is_output_name(const char *name)
{
    int64_t index = npu_port_file_number(name, "output");
    return index >= 0 && strcmp(name, name_of((size_t)index).text) == 0;
}

bool npu_is_output_folder_name(const char *name)
{
    return is_output_name(name) || strcmp(name, LIST_NAME) == 0;
}

static const char *line_of(npu_scope *scope, uint64_t hash, size_t index)
{
    return npu_format(scope, "%016" PRIx64 "  %s\n", hash, name_of(index).text);
}

static const char *list_path(npu_scope *scope, const char *folder)
{
    return npu_format(scope, "%s/" LIST_NAME, folder);
}

static npu_bytes read_if_file(npu_scope *scope, const char *path)
{
    struct stat about;
    npu_bytes bytes = {(const uint8_t *)"", 0};
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode))
        npu_check(scope, npu_file_map(&bytes, path, scope->arena, scope->err));
    return bytes;
}

/* Pipes, devices and empty files hold nothing to lose, and are left out. */
static old_outputs find_old_outputs(npu_scope *scope, const npu_sources *sources,
                                    const char *folder)
{
    old_outputs found = {0};
    if (!npu_is_folder(folder))
        return found;
    npu_string_list files = npu_list_data_files(scope, folder);
    npu_bytes list = read_if_file(scope, list_path(scope, folder));
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i];
        if (!is_output_name(strrchr(path, '/') + 1))
            continue;
        npu_guard_file(scope, sources, path);
        npu_bytes bytes = read_if_file(scope, path);
        if (!bytes.size)
            continue;
        size_t index = (size_t)npu_port_file_number(path, "output");
        const char *line = line_of(scope, XXH3_64bits(bytes.data, bytes.size), index);
        if (!memmem(list.data, list.size, line, strlen(line)))
            npu_throw(scope, NPU_ERR_INVALID,
                      "'%s' is not known to be the output of an earlier run, and may be an "
                      "expected one; write into another folder, or delete it",
                      path);
        if (access(path, W_OK) != 0)
            npu_check(scope, npu_fail_file(scope->err, errno, "write", path));
        NPU_PUSH(scope, &found, (old_output){path, line, index});
    }
    return found;
}

typedef struct {
    const npu_sources *sources;
    const char *folder;
} inspection;

static void inspect(npu_scope *scope, void *user)
{
    const inspection *job = user;
    find_old_outputs(scope, job->sources, job->folder);
}

void npu_guard_output_folder(npu_scope *scope, const npu_sources *sources, const char *folder)
{
    /* In an arena of its own, so that the old outputs do not stay mapped. */
    npu_check(scope, npu_scope_run(NULL, scope->err, inspect, &(inspection){sources, folder}));
}

static ssize_t add_to_hash(void *state, const char *bytes, size_t size)
{
    XXH3_64bits_update(state, bytes, size);
    return (ssize_t)size;
}

static uint64_t hash_as_file(npu_scope *scope, const npu_tensor *tensor)
{
    XXH3_state_t *state = XXH3_createState();
    FILE *stream =
        state ? fopencookie(state, "w", (cookie_io_functions_t){.write = add_to_hash}) : NULL;
    uint64_t hash = 0;
    if (stream) {
        XXH3_64bits_reset(state);
        npu_npy_write(stream, tensor);
        fclose(stream);
        hash = XXH3_64bits_digest(state);
    }
    XXH3_freeState(state);
    if (!stream)
        npu_throw_memory(scope);
    return hash;
}

static void abandon(void *output)
{
    npu_output_abandon(output);
}

static void write_list(npu_scope *scope, const char *folder, const npu_text *list, size_t size)
{
    npu_check(scope, npu_file_write(list_path(scope, folder), list->data, size, scope->err));
}

void npu_write_output_folder(npu_scope *scope, const npu_sources *sources, const char *folder,
                             const npu_tensor *outputs, size_t count)
{
    npu_check(scope, npu_make_folder(folder, scope->err));
    old_outputs old = find_old_outputs(scope, sources, folder);
    npu_output *files = NPU_NEW(scope, npu_output, count);
    npu_text list = {.scope = scope};
    for (size_t i = 0; i < count; i++) {
        const char *path = npu_format(scope, "%s/%s", folder, name_of(i).text);
        if (!npu_arena_defer(scope->arena, abandon, &files[i]))
            npu_throw_memory(scope);
        npu_check(scope, npu_output_open(&files[i], path, scope->err));
        npu_npy_write(files[i].stream, &outputs[i]);
        npu_check(scope, npu_output_close(&files[i], scope->err));
        npu_text_put(&list, line_of(scope, hash_as_file(scope, &outputs[i]), i));
    }
    /* Until the last is in place the list has the old ones too, so a crash disowns no file. */
    size_t new_size = list.size;
    for (size_t i = 0; i < old.count; i++)
        if (!strstr(npu_text_string(&list), old.items[i].line))
            npu_text_put(&list, old.items[i].line);
    write_list(scope, folder, &list, list.size);
    for (size_t i = 0; i < count; i++)
        npu_check(scope, npu_output_commit(&files[i], scope->err));
    for (const old_output *each = old.items; each != NPU_END(old); each++)
        if (each->index >= count && unlink(each->path) != 0 && errno != ENOENT)
            npu_check(scope, npu_fail_file(scope->err, errno, "delete", each->path));
    if (list.size > new_size)
        write_list(scope, folder, &list, new_size);
}
