#include "base/npy.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/elements.h"
#include "base/math.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, HEADER_ALIGNMENT = 64, MAX_HEADER_BYTES = 1 << 20 };

static const struct {
    char code[3];
    npu_dtype type;
} types[] = {{"f4", NPU_F32}, {"f8", NPU_F64}, {"f2", NPU_F16}, {"i1", NPU_I8},
             {"i2", NPU_I16}, {"i4", NPU_I32}, {"i8", NPU_I64}, {"u1", NPU_U8},
             {"u2", NPU_U16}, {"u4", NPU_U32}, {"u8", NPU_U64}, {"b1", NPU_BOOL}};

typedef struct {
    bool fortran_order, big_endian;
} layout;

bool npu_is_npy(npu_bytes file)
{
    return file.size >= MAGIC_BYTES && memcmp(file.data, magic, MAGIC_BYTES) == 0;
}

static npu_status fail_header(npu_error *err)
{
    return npu_fail(err, NPU_ERR_INVALID, "the .npy header is damaged or cut short");
}

/* The header is a Python dict. Gives the text after "'KEY':", or NULL. */
static char *find_value(char *header, const char *key)
{
    char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : NULL;
}

static npu_status parse_type(npu_tensor *tensor, layout *order, const char *descr, npu_error *err)
{
    order->big_endian = *descr == '>';
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    size_t length = strcspn(code, "'\"");
    for (size_t i = 0; i < NPU_COUNT(types); i++) {
        if (length == 2 && strncmp(code, types[i].code, length) == 0) {
            tensor->type = types[i].type;
            return NPU_OK;
        }
    }
    return npu_fail(err, NPU_ERR_UNSUPPORTED,
                    "the elements have NumPy type '%.*s'; expected floats, integers or bools",
                    (int)npu_min((int64_t)length, 16), code);
}

static npu_status parse_shape(npu_shape *shape, char *tuple, npu_error *err)
{
    char *end = *tuple == '(' ? strchr(tuple, ')') : NULL;
    if (!end)
        return fail_header(err);
    end[1] = '\0';
    /* Python 2 wrote "3L". */
    for (char *suffix = tuple; (suffix = strchr(suffix, 'L'));)
        *suffix = ' ';
    return npu_shape_parse(shape, strcmp(tuple, "()") == 0 ? "scalar" : tuple, err);
}

static npu_status read_header(npu_tensor *tensor, layout *order, npu_reader *reader,
                              npu_arena *arena, npu_error *err)
{
    npu_get_bytes(reader, MAGIC_BYTES);
    unsigned major = npu_get_u8(reader), minor = npu_get_u8(reader);
    if (!reader->failed && (major < 1 || major > 3))
        return npu_fail(err, NPU_ERR_UNSUPPORTED, "found .npy format %u.%u; expected 1, 2 or 3",
                        major, minor);
    size_t size = major == 1 ? npu_get_u16(reader) : npu_get_u32(reader);
    const void *bytes = npu_get_bytes(reader, size);
    if (reader->failed)
        return fail_header(err);
    if (size > MAX_HEADER_BYTES)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "the .npy header has %zu bytes; the limit is %dMB", size,
                        MAX_HEADER_BYTES >> 20);
    char *header = npu_arena_alloc(arena, size + 1, 1);
    if (!header)
        return npu_fail_memory(err);
    memcpy(header, bytes, size);

    const char *descr = find_value(header, "descr");
    const char *fortran = find_value(header, "fortran_order");
    char *shape = find_value(header, "shape");
    if (!descr || !fortran || !shape)
        return fail_header(err);
    order->fortran_order = strncmp(fortran, "True", 4) == 0;
    if (!order->fortran_order && strncmp(fortran, "False", 5) != 0)
        return fail_header(err);
    NPU_TRY(parse_type(tensor, order, descr, err));
    return parse_shape(&tensor->shape, shape, err);
}

/* Where the element that is `index` in row-major order lies in column-major order. */
static int64_t fortran_index(const npu_shape *shape, int64_t index)
{
    int64_t place = 0;
    for (int d = shape->rank - 1; d >= 0; d--) {
        place = place * shape->dims[d] + index % shape->dims[d];
        index /= shape->dims[d];
    }
    return place;
}

static void rearrange(const npu_tensor *tensor, const uint8_t *source, layout order)
{
    int64_t size = npu_dtype_bytes(tensor->type), count = npu_shape_count(&tensor->shape);
    uint8_t *next = tensor->data;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = order.fortran_order ? fortran_index(&tensor->shape, i) : i;
        for (int64_t byte = 0; byte < size; byte++)
            *next++ = source[place * size + (order.big_endian ? size - 1 - byte : byte)];
    }
}

npu_status npu_npy_read(npu_tensor *tensor, npu_bytes file, npu_arena *arena, npu_error *err)
{
    *tensor = (npu_tensor){0};
    if (!npu_is_npy(file))
        return npu_fail(err, NPU_ERR_INVALID, "not a .npy file; write one with numpy.save");
    npu_reader reader = npu_reader_of(file.data, file.size);
    layout order = {0};
    NPU_TRY(read_header(tensor, &order, &reader, arena, err));
    int64_t bytes = npu_tensor_bytes(tensor->type, &tensor->shape);
    if (bytes < 0 || (uint64_t)bytes > reader.left)
        return npu_fail(err, NPU_ERR_INVALID, "cut short: %zu bytes of data are too few for %s %s",
                        reader.left, npu_dtype_name(tensor->type),
                        npu_shape_text(&tensor->shape).text);
    bool aligned = (uintptr_t)reader.next % sizeof(uint64_t) == 0;
    if (aligned && !order.fortran_order && !order.big_endian) {
        tensor->data = (void *)reader.next;
        return NPU_OK;
    }
    tensor->data = npu_arena_alloc(arena, (size_t)bytes, 1);
    if (!tensor->data)
        return npu_fail_memory(err);
    rearrange(tensor, reader.next, order);
    return NPU_OK;
}

static void write_header(FILE *stream, npu_dtype type, const npu_shape *shape)
{
    const char *code = "";
    for (size_t i = 0; i < NPU_COUNT(types); i++)
        if (types[i].type == type)
            code = types[i].code;
    npu_phrase dims = {{0}};
    for (int i = 0; i < shape->rank; i++)
        dims = npu_phrase_of("%s%s%" PRId64, dims.text, i ? ", " : "", shape->dims[i]);
    char dict[2 * sizeof dims.text];
    int length = snprintf(
        dict, sizeof dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
        npu_dtype_bytes(type) == 1 ? '|' : '<', code, dims.text, shape->rank == 1 ? "," : "");
    int preamble = MAGIC_BYTES + 4;
    int padded = (int)npu_round_up(preamble + length + 1, HEADER_ALIGNMENT) - preamble;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 0xFF, padded >> 8, padded - 1, dict);
}

void npu_npy_write(FILE *stream, const npu_tensor *tensor)
{
    int64_t count = npu_shape_count(&tensor->shape);
    write_header(stream, tensor->type == NPU_BF16 ? NPU_F32 : tensor->type, &tensor->shape);
    if (tensor->type != NPU_BF16) {
        if (count > 0)
            fwrite(tensor->data, (size_t)npu_dtype_bytes(tensor->type), (size_t)count, stream);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        float value = (float)npu_element_value(tensor->data, NPU_BF16, i);
        fwrite(&value, sizeof value, 1, stream);
    }
}
