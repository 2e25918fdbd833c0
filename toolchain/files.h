/* Reading the files that users give the tools. The bytes last as long as the scope's arena. */
#ifndef NPU_TOOLCHAIN_FILES_H
#define NPU_TOOLCHAIN_FILES_H

#include "base/file.h"
#include "base/scope.h"

npu_bytes npu_map_source(npu_scope *scope, const char *path);

/* It need not be one, unless it is a long stream. */
npu_bytes npu_map_elf(npu_scope *scope, const char *path);

/* A source as a string, without a byte-order mark, and with a line feed at the end of each line. */
const char *npu_read_source(npu_scope *scope, const char *path);

#endif
