/* The sources in kernels/, which the library embeds so that it works wherever it is put. */
#ifndef NPU_TOOLCHAIN_DEVICE_FILES_H
#define NPU_TOOLCHAIN_DEVICE_FILES_H

#include "base/scope.h"

typedef struct {
    const char *path; /* within kernels/; NULL ends the list */
    const unsigned char *bytes;
    size_t size;
} npu_device_file;

/* kernels/embed.sh generates it. */
extern const npu_device_file npu_device_files[];

/* A folder that holds them all: in the user's cache, or if that cannot be written in `scratch`. Its
 * name depends on their contents and on `clang`, so objects built from them can be kept there. */
const char *npu_device_folder(npu_scope *scope, const char *clang, const char *scratch);

/* NULL if the user has no cache. */
const char *npu_cache_folder(npu_scope *scope);

#endif
