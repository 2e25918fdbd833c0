#include "base/bytes.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"

enum { FIRST_CAPACITY = 256, VARINT_MAX_BYTES = 10 };

void npu_writer_free(npu_writer *writer)
{
    free(writer->data);
    *writer = (npu_writer){0};
}

void *npu_writer_finish(npu_writer *writer, size_t *size, npu_arena *arena)
{
    npu_writer done = *writer;
    *writer = (npu_writer){0};
    *size = done.size;
    if (!npu_arena_defer(arena, free, done.data) || done.failed)
        return NULL;
    return done.data ? done.data : npu_arena_alloc(arena, 0, 1);
}

static __attribute__((noinline)) bool grow(npu_writer *writer, size_t extra)
{
    if (extra > PTRDIFF_MAX / 2 - writer->size)
        return false;
    size_t capacity = writer->capacity ? writer->capacity : FIRST_CAPACITY;
    while (capacity < writer->size + extra)
        capacity *= 2;
    uint8_t *data = realloc(writer->data, capacity);
    if (!data)
        return false;
    writer->data = data;
    writer->capacity = capacity;
    return true;
}

/* NULL if there is nothing to write. */
static inline uint8_t *extend(npu_writer *writer, size_t size)
{
    if (writer->failed || !size)
        return NULL;
    if (size > writer->capacity - writer->size && !grow(writer, size)) {
        writer->failed = true;
        return NULL;
    }
    writer->size += size;
    return writer->data + writer->size - size;
}

void npu_put_bytes(npu_writer *writer, const void *bytes, size_t size)
{
    uint8_t *to = extend(writer, size);
    if (to && size)
        memcpy(to, bytes, size);
}

static inline void put_fixed(npu_writer *writer, uint64_t value, size_t size)
{
    uint8_t *to = extend(writer, size);
    for (size_t i = 0; to && i < size; i++)
        to[i] = (uint8_t)(value >> 8 * i);
}

void npu_put_u8(npu_writer *writer, uint8_t value)
{
    put_fixed(writer, value, sizeof value);
}

void npu_put_u32(npu_writer *writer, uint32_t value)
{
    put_fixed(writer, value, sizeof value);
}

void npu_put_u64(npu_writer *writer, uint64_t value)
{
    put_fixed(writer, value, sizeof value);
}

void npu_put_float(npu_writer *writer, float value)
{
    npu_put_u32(writer, npu_float_bits(value));
}

void npu_put_double(npu_writer *writer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    npu_put_u64(writer, bits);
}

void npu_put_varint(npu_writer *writer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        npu_put_u8(writer, (uint8_t)(value | 0x80));
    npu_put_u8(writer, (uint8_t)value);
}

void npu_put_signed(npu_writer *writer, int64_t value)
{
    uint64_t doubled = (uint64_t)value << 1;
    npu_put_varint(writer, value < 0 ? ~doubled : doubled);
}

void npu_put_blob(npu_writer *writer, const void *bytes, size_t size)
{
    npu_put_varint(writer, size);
    npu_put_bytes(writer, bytes, size);
}

void npu_put_string(npu_writer *writer, const char *text)
{
    npu_put_blob(writer, text, text ? strlen(text) : 0);
}

void npu_reader_fail(npu_reader *reader)
{
    reader->failed = true;
    reader->left = 0;
}

const void *npu_get_bytes(npu_reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->left) {
        npu_reader_fail(reader);
        return NULL;
    }
    if (!size)
        return "";
    reader->next += size;
    reader->left -= size;
    return reader->next - size;
}

static inline uint64_t get_fixed(npu_reader *reader, size_t size)
{
    const uint8_t *from = npu_get_bytes(reader, size);
    uint64_t value = 0;
    if (!from)
        return 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)from[i] << 8 * i;
    return value;
}

uint8_t npu_get_u8(npu_reader *reader)
{
    return (uint8_t)get_fixed(reader, sizeof(uint8_t));
}

uint16_t npu_get_u16(npu_reader *reader)
{
    return (uint16_t)get_fixed(reader, sizeof(uint16_t));
}

uint32_t npu_get_u32(npu_reader *reader)
{
    return (uint32_t)get_fixed(reader, sizeof(uint32_t));
}

uint64_t npu_get_u64(npu_reader *reader)
{
    return get_fixed(reader, sizeof(uint64_t));
}

float npu_get_float(npu_reader *reader)
{
    return npu_bits_float(npu_get_u32(reader));
}

double npu_get_double(npu_reader *reader)
{
    uint64_t bits = npu_get_u64(reader);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t npu_get_varint(npu_reader *reader)
{
    uint64_t value = 0;
#pragma GCC unroll 10
    for (size_t i = 0; i < VARINT_MAX_BYTES; i++) {
        if (i == reader->left)
            break;
        uint8_t byte = reader->next[i];
        if (i == VARINT_MAX_BYTES - 1 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7F) << 7 * i;
        if (byte < 0x80) {
            reader->next += i + 1;
            reader->left -= i + 1;
            return value;
        }
    }
    npu_reader_fail(reader);
    return 0;
}

int64_t npu_get_signed(npu_reader *reader)
{
    uint64_t zigzag = npu_get_varint(reader);
    return (int64_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

uint64_t npu_get_bounded(npu_reader *reader, uint64_t most)
{
    uint64_t value = npu_get_varint(reader);
    if (value <= most)
        return value;
    npu_reader_fail(reader);
    return 0;
}

size_t npu_get_count(npu_reader *reader)
{
    uint64_t count = npu_get_varint(reader);
    if (count <= reader->left)
        return (size_t)count;
    npu_reader_fail(reader);
    return 0;
}

static void *allocate(npu_reader *reader, size_t count, size_t size, npu_arena *arena)
{
    void *memory = npu_arena_alloc(arena, count, size);
    if (!memory) {
        npu_reader_fail(reader);
        reader->out_of_memory = true;
    }
    return memory;
}

void *npu_get_array(npu_reader *reader, size_t *count, size_t item_size, npu_arena *arena)
{
    *count = npu_get_count(reader);
    void *items = allocate(reader, *count, item_size, arena);
    if (!items)
        *count = 0;
    return items;
}

npu_reader npu_get_blob(npu_reader *reader)
{
    size_t size = npu_get_count(reader);
    npu_reader blob = npu_reader_of(npu_get_bytes(reader, size), size);
    blob.failed = reader->failed;
    return blob;
}

const char *npu_get_string(npu_reader *reader, npu_arena *arena)
{
    npu_reader blob = npu_get_blob(reader);
    if (!blob.next || !blob.left)
        return "";
    if (memchr(blob.next, 0, blob.left)) {
        npu_reader_fail(reader);
        return "";
    }
    char *text = allocate(reader, blob.left + 1, 1, arena);
    return text ? memcpy(text, blob.next, blob.left) : "";
}
