#include "compiler/frontend/tflite/flatbuffer.h"

#include <inttypes.h>

#include "base/elements.h"

enum { OFFSET_BYTES = 4, DIRECTORY_HEADER_BYTES = 4 };
enum { LEAST_LISTED_BYTES = 1 << 20, LISTED_BYTES_PER_BYTE = 8 };

const uint8_t *npu_flat_span(const npu_flatbuffer *file, uint64_t start, uint64_t size)
{
    if (start > file->bytes.size || size > file->bytes.size - start)
        npu_throw(file->scope, NPU_ERR_INVALID,
                  "it is truncated or damaged: it has %zu bytes, and refers to %" PRIu64
                  " at offset %" PRIu64,
                  file->bytes.size, size, start);
    return file->bytes.data + start;
}

static int64_t number_at(const npu_flatbuffer *file, uint64_t start, npu_dtype type)
{
    return npu_element_integer(npu_flat_span(file, start, (uint64_t)npu_dtype_bytes(type)), type,
                               0);
}

static uint64_t follow(const npu_flatbuffer *file, uint64_t offset)
{
    return offset + (uint64_t)number_at(file, offset, NPU_U32);
}

static npu_flat_table table_from(npu_flatbuffer *file, uint64_t offset)
{
    uint64_t start = follow(file, offset);
    uint64_t directory = start - (uint64_t)number_at(file, start, NPU_I32);
    int64_t size = number_at(file, directory, NPU_U16);
    npu_flat_span(file, directory, (uint64_t)size);
    return (npu_flat_table){file, start, directory, (int)(size - DIRECTORY_HEADER_BYTES) / 2};
}

npu_flat_table npu_flat_root(npu_flatbuffer *file)
{
    return table_from(file, 0);
}

/* 0 if it is absent. */
static uint64_t place_of(npu_flat_table table, int field)
{
    if (field >= table.field_count)
        return 0;
    uint64_t entry = table.directory + DIRECTORY_HEADER_BYTES + 2 * (uint64_t)field;
    uint64_t offset = (uint64_t)number_at(table.file, entry, NPU_U16);
    return offset ? table.start + offset : 0;
}

bool npu_flat_has(npu_flat_table table, int field)
{
    return place_of(table, field) != 0;
}

int64_t npu_flat_int(npu_flat_table table, int field, npu_dtype type)
{
    uint64_t place = place_of(table, field);
    return place ? number_at(table.file, place, type) : 0;
}

float npu_flat_float(npu_flat_table table, int field)
{
    uint32_t bits = (uint32_t)npu_flat_int(table, field, NPU_U32);
    return (float)npu_element_value(&bits, NPU_F32, 0);
}

npu_flat_table npu_flat_child(npu_flat_table table, int field)
{
    uint64_t place = place_of(table, field);
    return place ? table_from(table.file, place) : (npu_flat_table){.file = table.file};
}

npu_flat_list npu_flat_lookup(npu_flat_table table, int field, npu_dtype type)
{
    npu_flat_list list = {.file = table.file};
    uint64_t place = place_of(table, field);
    if (!place)
        return list;
    uint64_t start = follow(table.file, place);
    list.count = number_at(table.file, start, NPU_U32);
    list.items = npu_flat_span(table.file, start + OFFSET_BYTES,
                               (uint64_t)(list.count * npu_dtype_bytes(type)));
    return list;
}

npu_flat_list npu_flat_items(npu_flat_table table, int field, npu_dtype type)
{
    npu_flatbuffer *file = table.file;
    npu_flat_list list = npu_flat_lookup(table, field, type);
    file->listed_bytes += (uint64_t)(list.count * npu_dtype_bytes(type));
    if (file->listed_bytes >
        LEAST_LISTED_BYTES + LISTED_BYTES_PER_BYTE * (uint64_t)file->bytes.size)
        npu_throw(file->scope, NPU_ERR_INVALID,
                  "it is damaged: its lists are used so often that they come to over %d times its "
                  "size",
                  LISTED_BYTES_PER_BYTE);
    return list;
}

const char *npu_flat_text(npu_flat_table table, int field)
{
    npu_flat_list text = npu_flat_items(table, field, NPU_U8);
    if (!text.count)
        return "";
    if (number_at(table.file, (uint64_t)(text.items + text.count - table.file->bytes.data), NPU_U8))
        npu_throw(table.file->scope, NPU_ERR_INVALID, "it is damaged: a name has no end");
    return (const char *)text.items;
}

npu_flat_table npu_flat_table_at(npu_flat_list tables, int64_t index, const char *what)
{
    if (index < 0 || index >= tables.count)
        npu_throw(tables.file->scope, NPU_ERR_INVALID,
                  "it is damaged: it refers to %s %" PRId64 ", and has %" PRId64, what, index,
                  tables.count);
    return table_from(tables.file,
                      (uint64_t)(tables.items + index * OFFSET_BYTES - tables.file->bytes.data));
}

int32_t npu_flat_int_at(npu_flat_list ints, int64_t index)
{
    return (int32_t)npu_element_integer(ints.items, NPU_I32, index);
}
