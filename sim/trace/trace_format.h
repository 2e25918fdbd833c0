/* What the writer and the reader of traces share. docs/formats.md has the layout. */
#ifndef NPU_SIM_TRACE_TRACE_FORMAT_H
#define NPU_SIM_TRACE_TRACE_FORMAT_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#define NPU_TRACE_MAGIC "\x89NPUTRC\n"

enum {
    NPU_TRACE_MAGIC_BYTES = 8,
    NPU_TRACE_VERSION = 2,
    NPU_TRACE_HEADER_BYTES = NPU_TRACE_MAGIC_BYTES + 4,
    /* Of a chunk's contents before compression. */
    NPU_TRACE_MAX_INFO_BYTES = 32 << 20,
    NPU_TRACE_MAX_EVENT_BYTES = 1 << 20,
    NPU_TRACE_READ_CLOCK = 1, /* a flag of the end chunk, in place of its core */
};

typedef enum { NPU_CHUNK_INFO = 1, NPU_CHUNK_EVENTS, NPU_CHUNK_END, NPU_CHUNK_CALL } npu_chunk_type;

/* Each checksum seeds the next, so chunks cannot be lost or change places unnoticed. The first is
 * seeded with the version. */
static inline uint64_t npu_chunk_checksum(const void *chunk, size_t size, uint64_t previous)
{
    return XXH3_64bits_withSeed(chunk, size, previous);
}

#endif
