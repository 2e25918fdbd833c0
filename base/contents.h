/* Passing over a file that may be huge, without keeping its pages in the process's memory. */
#ifndef NPU_BASE_CONTENTS_H
#define NPU_BASE_CONTENTS_H

#include "base/file_kind.h"
#include "base/scope.h"

typedef struct {
    npu_bytes bytes;
    bool is_mapped; /* so that a page which is dropped comes back when it is read */
    size_t dropped_bytes;
} npu_contents;

/* As npu_file_map_as. */
npu_status npu_contents_read(npu_contents *out, const char *path, npu_file_kind kind,
                             npu_arena *arena, npu_error *err);

/* Says that a pass has come as far as `next`. A second pass needs a fresh copy of `contents`. */
void npu_contents_passed(npu_contents *contents, const uint8_t *next);

/* XXH3 of 64 bits. */
uint64_t npu_contents_hash(npu_scope *scope, npu_contents contents, uint64_t seed);

#endif
