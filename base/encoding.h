/* From a file's bytes to text. */
#ifndef NPU_BASE_ENCODING_H
#define NPU_BASE_ENCODING_H

#include "base/arena.h"
#include "base/error.h"

/* Takes UTF-8 or UTF-16 and a byte-order mark, and gives a string in the arena. `kind` is for the
 * message about binary data: "JSON". */
npu_status npu_decode_text(char **out, const void *bytes, size_t size, const char *kind,
                           npu_arena *arena, npu_error *err);

#endif
