/* Passing over a file that may be huge, without keeping its pages in the process's memory. */
#ifndef NPU_BASE_CONTENTS_H
#define NPU_BASE_CONTENTS_H

#include "base/file.h"
#include "base/scope.h"

/* Says that a pass has come as far as `next`. A second pass needs a fresh copy of `contents`. */
void npu_contents_passed(npu_contents *contents, const uint8_t *next);

typedef NPU_VEC(npu_bytes) npu_mapped_files;

/* Adds those that are mapped for the arena. */
void npu_list_mapped_files(npu_scope *scope, npu_mapped_files *files, const npu_arena *arena);

/* Their pages come back as they are read. */
void npu_drop_mapped_pages(npu_mapped_files files);

/* XXH3 of 64 bits. */
uint64_t npu_contents_hash(npu_scope *scope, npu_contents contents, uint64_t seed);

#endif
