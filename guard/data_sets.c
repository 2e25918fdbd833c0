#include "guard/data_sets.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "image/decode.h"

bool npu_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

typedef struct {
    const char *path;
    DIR *folder;
    npu_string_list entries;
} listing;

/* Hidden files are left out: macOS puts a "._NAME" beside each file that it copies. */
static void read_entries(npu_scope *scope, void *user)
{
    listing *job = user;
    const char *slash = job->path[strlen(job->path) - 1] == '/' ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(job->folder));)
        if (entry->d_name[0] != '.')
            NPU_PUSH(scope, &job->entries,
                     npu_format(scope, "%s%s%s", job->path, slash, entry->d_name));
}

static npu_string_list list_folder(npu_scope *scope, const char *path)
{
    listing job = {path, .folder = opendir(path)};
    if (!job.folder) {
        npu_check(scope, npu_fail_file(scope->err, errno, "list", path));
        return job.entries;
    }
    npu_status status = npu_scope_run(scope->arena, scope->err, read_entries, &job);
    closedir(job.folder);
    npu_check(scope, status);
    if (job.entries.count)
        qsort(job.entries.items, job.entries.count, sizeof *job.entries.items, by_version);
    return job.entries;
}

npu_string_list npu_list_data_files(npu_scope *scope, const char *folder)
{
    npu_string_list all = list_folder(scope, folder), files = {0};
    for (size_t i = 0; i < all.count; i++) {
        const char *path = all.items[i];
        if (npu_has_extension(path, ".npy") || npu_has_extension(path, ".pb") ||
            npu_has_extension(path, ".bin") || npu_has_extension(path, ".raw") ||
            npu_has_image_extension(path))
            NPU_PUSH(scope, &files, path);
    }
    return files;
}

int64_t npu_port_file_number(const char *path, const char *prefix)
{
    const char *name = npu_path_name(path);
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || name[length] != '_')
        return -1;
    size_t digits = strspn(name + length + 1, "0123456789");
    bool is_whole = digits && digits < 10 && name + length + 1 + digits == strrchr(name, '.');
    return is_whole ? strtol(name + length + 1, NULL, 10) : -1;
}

static bool is_data_set(npu_scope *scope, const char *folder)
{
    npu_string_list files = npu_list_data_files(scope, folder);
    for (size_t i = 0; i < files.count; i++)
        if (npu_port_file_number(files.items[i], "input") >= 0 ||
            npu_port_file_number(files.items[i], "output") >= 0)
            return true;
    return false;
}

npu_string_list npu_list_data_sets(npu_scope *scope, const char *folder)
{
    npu_string_list all = list_folder(scope, folder), sets = {0};
    if (is_data_set(scope, folder))
        NPU_PUSH(scope, &sets, folder);
    for (size_t i = 0; i < all.count; i++)
        if (npu_is_folder(all.items[i]) && is_data_set(scope, all.items[i]))
            NPU_PUSH(scope, &sets, all.items[i]);
    return sets;
}
