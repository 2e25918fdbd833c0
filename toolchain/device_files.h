/* The sources in kernels/ and rtl/, which the library embeds so that it works wherever it is put.
 */
#ifndef NPU_TOOLCHAIN_DEVICE_FILES_H
#define NPU_TOOLCHAIN_DEVICE_FILES_H

#include <stdint.h>

#include "base/scope.h"

typedef struct {
    const char *path; /* within that folder; NULL ends the list */
    const unsigned char *bytes;
    size_t size;
} npu_device_file;

/* kernels/embed.sh generates them. */
extern const npu_device_file npu_device_files[], npu_rtl_files[];

/* Depends on the files' contents, and on the tool that builds them. */
uint64_t npu_files_fingerprint(const npu_device_file *files, const char *tool);

/* Each file appears whole, so processes may do this at once. */
npu_status npu_unpack_files(npu_scope *scope, const npu_device_file *files, const char *folder);

/* A folder that holds those of kernels/: in the user's cache, or if that cannot be written in
 * `scratch`. Its name depends on their contents and on `clang`, so objects built from them can be
 * kept there. */
const char *npu_device_folder(npu_scope *scope, const char *clang, const char *scratch);

/* NULL if the user has no cache. */
const char *npu_cache_folder(npu_scope *scope);

#endif
