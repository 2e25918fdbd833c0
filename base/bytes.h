/* Values to and from the bytes of a stored format. Fixed-width values are little-endian, a varint
 * is LEB128, and a signed varint is zigzagged first. Failure is sticky, so one check at the end
 * covers every call before it. */
#ifndef NPU_BASE_BYTES_H
#define NPU_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

/* A zeroed writer is empty and ready for use. */
typedef struct {
    uint8_t *data; /* from malloc */
    size_t size, capacity;
    bool failed; /* the host had no room, and nothing has been added since */
} npu_writer;

void npu_writer_free(npu_writer *writer);

/* Hands the bytes to `arena` and leaves the writer empty. NULL if the host had no room. */
void *npu_writer_finish(npu_writer *writer, size_t *size, npu_arena *arena);

void npu_put_bytes(npu_writer *writer, const void *bytes, size_t size);
void npu_put_u8(npu_writer *writer, uint8_t value);
void npu_put_u32(npu_writer *writer, uint32_t value);
void npu_put_u64(npu_writer *writer, uint64_t value);
void npu_put_float(npu_writer *writer, float value);
void npu_put_double(npu_writer *writer, double value);
void npu_put_varint(npu_writer *writer, uint64_t value);
void npu_put_signed(npu_writer *writer, int64_t value);
/* A varint length, then the bytes. */
void npu_put_blob(npu_writer *writer, const void *bytes, size_t size);
/* As a blob, without the terminator. NULL is written as "". */
void npu_put_string(npu_writer *writer, const char *text);

/* After a failure nothing is left, and every read gives zero. */
typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;        /* the bytes ran out or were malformed, or else: */
    bool out_of_memory; /* npu_get_string or npu_get_array could not allocate */
} npu_reader;

static inline npu_reader npu_reader_of(const void *bytes, size_t size)
{
    return (npu_reader){.next = bytes, .left = size};
}

/* For a caller that finds a value malformed. */
void npu_reader_fail(npu_reader *reader);

/* Points into the reader's bytes. NULL on failure. */
const void *npu_get_bytes(npu_reader *reader, uint64_t size);
uint8_t npu_get_u8(npu_reader *reader);
uint16_t npu_get_u16(npu_reader *reader);
uint32_t npu_get_u32(npu_reader *reader);
uint64_t npu_get_u64(npu_reader *reader);
float npu_get_float(npu_reader *reader);
double npu_get_double(npu_reader *reader);
uint64_t npu_get_varint(npu_reader *reader);
int64_t npu_get_signed(npu_reader *reader);
/* A varint; one above `most` is a failure. */
uint64_t npu_get_bounded(npu_reader *reader, uint64_t most);
/* A varint that counts items of at least one byte each; more than are left is a failure. */
size_t npu_get_count(npu_reader *reader);
/* Reads a count as above, and returns that many zeroed items to fill. On failure *count is 0. */
void *npu_get_array(npu_reader *reader, size_t *count, size_t item_size, npu_arena *arena);
/* A reader of the blob's bytes. */
npu_reader npu_get_blob(npu_reader *reader);
/* A copy in `arena`, or "" on failure. A zero byte within it is a failure. */
const char *npu_get_string(npu_reader *reader, npu_arena *arena);

#endif
