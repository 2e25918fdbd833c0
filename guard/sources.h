/* The files that a handle was made from, which nothing made from it may replace. */
#ifndef NPU_GUARD_SOURCES_H
#define NPU_GUARD_SOURCES_H

#include "base/scope.h"

typedef struct {
    const char *role;    /* for messages: "the model"; a literal */
    const char *path;    /* absolute, since the working folder may change */
    bool reads_expected; /* of a folder of data: its output_N files are read too */
} npu_source;

typedef NPU_VEC(npu_source) npu_sources;

/* A file, or a folder of tensors and images. It need not exist. */
npu_source *npu_sources_add(npu_scope *scope, npu_sources *sources, const char *role,
                            const char *path);

/* Copies them, so that `more` may be freed. */
void npu_sources_join(npu_scope *scope, npu_sources *sources, const npu_sources *more);

/* The source that is the existing file `path`, under any name; or NULL. */
const npu_source *npu_sources_find(npu_scope *scope, const npu_sources *sources, const char *path);

#endif
