#include "toolchain/device_files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "config.h"

#include "base/file.h"
#include "base/text.h"

uint64_t npu_files_fingerprint(const npu_device_file *files, const char *tool)
{
    struct stat about = {0};
    stat(tool, &about);
    npu_phrase builder = npu_phrase_of("%s %jd %jd %s", PACKAGE_VERSION, (intmax_t)about.st_size,
                                       (intmax_t)about.st_mtime, tool);
    uint64_t hash = XXH3_64bits(builder.text, strlen(builder.text));
    for (const npu_device_file *file = files; file->path; file++)
        hash = XXH3_64bits_withSeed(file->bytes, file->size, hash);
    return hash;
}

const char *npu_cache_folder(npu_scope *scope)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return npu_format(scope, "%s/gpnpu", cache);
    return home && *home == '/' ? npu_format(scope, "%s/.cache/gpnpu", home) : NULL;
}

static bool has_size(const char *path, size_t size)
{
    struct stat about;
    return stat(path, &about) == 0 && (size_t)about.st_size == size;
}

npu_status npu_unpack_files(npu_scope *scope, const npu_device_file *files, const char *folder)
{
    for (const npu_device_file *file = files; file->path; file++) {
        const char *path = npu_format(scope, "%s/%s", folder, file->path);
        if (has_size(path, file->size))
            continue;
        int parent_length = (int)(strrchr(path, '/') - path);
        NPU_TRY(npu_make_folder(npu_format(scope, "%.*s", parent_length, path), scope->err));
        NPU_TRY(npu_file_write(path, file->bytes, file->size, scope->err));
    }
    return NPU_OK;
}

const char *npu_device_folder(npu_scope *scope, const char *clang, const char *scratch)
{
    const char *cache = npu_cache_folder(scope);
    if (cache) {
        const char *folder = npu_format(scope, "%s/device-%016" PRIx64, cache,
                                        npu_files_fingerprint(npu_device_files, clang));
        if (npu_unpack_files(scope, npu_device_files, folder) == NPU_OK &&
            access(folder, W_OK) == 0)
            return folder;
    }
    npu_check(scope, npu_unpack_files(scope, npu_device_files, scratch));
    return scratch;
}
