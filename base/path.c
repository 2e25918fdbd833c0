#include "base/path.h"

#include <string.h>

const char *npu_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *npu_path_stem(npu_scope *scope, const char *path)
{
    const char *name = npu_path_name(path), *dot = strrchr(name, '.');
    size_t length = dot && dot != name ? (size_t)(dot - name) : strlen(name);
    return npu_format(scope, "%.*s", (int)length, name);
}

const char *npu_path_folder(npu_scope *scope, const char *path)
{
    return npu_format(scope, "%.*s", (int)(npu_path_name(path) - path), path);
}

char *npu_path_beside(npu_scope *scope, const char *file, const char *path)
{
    return npu_format(scope, "%s%s", *path == '/' ? "" : npu_path_folder(scope, file), path);
}
