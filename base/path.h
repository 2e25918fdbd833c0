/* The parts of a path, as text. None of these looks at a file. */
#ifndef NPU_BASE_PATH_H
#define NPU_BASE_PATH_H

#include "base/scope.h"

/* Of "a/b.c" they are "b.c", "b" and "a/". A bare name's folder is "". */
const char *npu_path_name(const char *path);
const char *npu_path_stem(npu_scope *scope, const char *path);
const char *npu_path_folder(npu_scope *scope, const char *path);

/* A relative `path` starts at the folder of `file`. */
char *npu_path_beside(npu_scope *scope, const char *file, const char *path);

#endif
