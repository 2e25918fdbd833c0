/* Reading a file of a known kind, so that a huge or endless input of another is refused early. */
#ifndef NPU_BASE_FILE_KIND_H
#define NPU_BASE_FILE_KIND_H

#include "base/file.h"

typedef struct {
    const char *name;                  /* for messages: "a JSON file" */
    size_t most_bytes;                 /* 0 for any size */
    bool (*may_start)(npu_bytes head); /* asked only of a long stream; NULL allows any start */
} npu_file_kind;

enum { NPU_MOST_JSON_BYTES = 32 << 20 };
#define NPU_JSON_FILE ((npu_file_kind){"a JSON file", NPU_MOST_JSON_BYTES, NULL})

/* As npu_file_map. */
npu_status npu_file_map_as(npu_bytes *out, const char *path, npu_file_kind kind, npu_arena *arena,
                           npu_error *err);

#endif
