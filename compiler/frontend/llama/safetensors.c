#include "compiler/frontend/llama/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/elements.h"
#include "base/math.h"
#include "compiler/frontend/foreign/foreign.h"
#include "compiler/frontend/llama/fields.h"

#define DAMAGED(scope, ...) npu_throw(scope, NPU_ERR_INVALID, __VA_ARGS__)
#define MOST_EXACT ((int64_t)1 << 53)

static npu_dtype float_type(const char *name)
{
    return !strcmp(name, "F32")    ? NPU_F32
           : !strcmp(name, "F16")  ? NPU_F16
           : !strcmp(name, "BF16") ? NPU_BF16
                                   : NPU_NO_TYPE;
}

/* False unless it is an array of a few sizes. */
static bool read_sizes(npu_shape *sizes, const cJSON *entry, const char *key)
{
    const cJSON *item, *list = cJSON_GetObjectItemCaseSensitive(entry, key);
    cJSON_ArrayForEach(item, list)
    {
        if (sizes->rank == NPU_MAX_RANK || !npu_json_is_count(item, 0, MOST_EXACT))
            return false;
        sizes->dims[sizes->rank++] = (int64_t)item->valuedouble;
    }
    return cJSON_IsArray(list);
}

static npu_safetensor read_tensor(npu_scope *scope, const cJSON *entry, npu_bytes data)
{
    npu_safetensor t = {entry->string, .type_name = cJSON_GetStringValue(
                                           cJSON_GetObjectItemCaseSensitive(entry, "dtype"))};
    npu_shape range = {0};
    if (!t.type_name)
        DAMAGED(scope, "tensor '%s' has no 'dtype'", t.name);
    if (!read_sizes(&t.shape, entry, "shape"))
        DAMAGED(scope, "tensor '%s' has no 'shape' of up to %d sizes", t.name, NPU_MAX_RANK);
    if (!read_sizes(&range, entry, "data_offsets") || range.rank != 2 ||
        range.dims[0] > range.dims[1])
        DAMAGED(scope, "tensor '%s' has no 'data_offsets' of a start and an end", t.name);
    if ((uint64_t)range.dims[1] > data.size)
        DAMAGED(scope,
                "it is truncated: tensor '%s' ends at byte %" PRId64
                " of the data, of which there are only %zu",
                t.name, range.dims[1], data.size);
    t.bytes = data.data + range.dims[0];
    t.size = (size_t)(range.dims[1] - range.dims[0]);
    t.type = float_type(t.type_name);
    size_t width = (size_t)npu_dtype_bytes(t.type);
    if (width && (t.size % width || (int64_t)(t.size / width) != npu_shape_count(&t.shape)))
        DAMAGED(scope, "tensor '%s' has %zu bytes, which is not the size of %s %s", t.name, t.size,
                t.type_name, npu_shape_text(&t.shape).text);
    return t;
}

static int by_place(const void *left, const void *right)
{
    const npu_safetensor *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes) - (a->bytes < b->bytes)
                                : (a->size > b->size) - (a->size < b->size);
}

/* The format has no checksum, but every byte belongs to one tensor. */
static void check_coverage(npu_scope *scope, npu_safetensors tensors, npu_bytes data)
{
    if (tensors.count)
        qsort(tensors.items, tensors.count, sizeof *tensors.items, by_place);
    const uint8_t *next = data.data;
    for (const npu_safetensor *t = tensors.items; t < NPU_END(tensors); t++) {
        if (t->bytes < next)
            DAMAGED(scope, "tensor '%s' overlaps tensor '%s'", t->name, t[-1].name);
        if (t->bytes > next)
            DAMAGED(scope, "%td bytes before tensor '%s' belong to no tensor", t->bytes - next,
                    t->name);
        next += t->size;
    }
    if (next != data.data + data.size)
        DAMAGED(scope, "its last %td bytes belong to no tensor", data.data + data.size - next);
}

npu_safetensors npu_safetensors_read(npu_scope *scope, npu_bytes file)
{
    npu_reader reader = npu_reader_of(file.data, file.size);
    uint64_t header_size = npu_get_u64(&reader);
    if (!reader.left || *reader.next != '{')
        DAMAGED(scope, "not a safetensors file: %s", npu_what_is_wrong(file));
    const void *text = npu_get_bytes(&reader, header_size);
    if (!text)
        DAMAGED(scope, "it is truncated: its header takes %" PRIu64 " bytes, and the file has %zu",
                header_size, file.size);
    const cJSON *entry, *header;
    npu_check_in(scope, npu_json_parse(&header, text, header_size, scope->arena, scope->err),
                 "its header is damaged");
    if (!cJSON_IsObject(header))
        DAMAGED(scope, "its header is %s; expected an object", npu_json_kind(header));
    npu_bytes data = {reader.next, reader.left};
    npu_safetensors tensors = {0};
    cJSON_ArrayForEach(entry, header) if (strcmp(entry->string, "__metadata__") != 0)
        NPU_PUSH(scope, &tensors, read_tensor(scope, entry, data));
    check_coverage(scope, tensors, data);
    return tensors;
}
