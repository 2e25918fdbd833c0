#include "base/elements.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "base/simd.h"

/* With a fixed size, a copy is no call. */
static NPU_ALWAYS_INLINE void copy_element(void *to, const void *from, size_t size)
{
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, size);
    }
}

/* The host is little-endian, so a narrow element lies in the low bytes. */
static NPU_ALWAYS_INLINE uint64_t load_sized(const void *data, size_t size, int64_t index)
{
    const uint8_t *bytes = (const uint8_t *)data + (size_t)index * size;
    uint16_t half;
    uint32_t word;
    uint64_t bits = 0;
    switch (size) {
    case 1: return *bytes;
    case 2: memcpy(&half, bytes, sizeof half); return half;
    case 4: memcpy(&word, bytes, sizeof word); return word;
    default: memcpy(&bits, bytes, size); return bits;
    }
}

static uint64_t load_bits(const void *data, npu_dtype type, int64_t index)
{
    return load_sized(data, (size_t)npu_dtype_bytes(type), index);
}

static int64_t integer_of(uint64_t bits, npu_dtype type)
{
    switch (npu_dtype_holder(type)) {
    case NPU_I8: return (int8_t)bits;
    case NPU_I16: return (int16_t)bits;
    case NPU_I32: return (int32_t)bits;
    default: return (int64_t)bits;
    }
}

typedef union {
    uint64_t bits;
    double f64;
    float f32;
} float_bits;

static NPU_ALWAYS_INLINE double value_of(uint64_t bits, npu_dtype type)
{
    switch (type) {
    case NPU_F64: return (float_bits){bits}.f64;
    case NPU_F32: return (float_bits){bits}.f32;
    case NPU_F16: return npu_f16_to_float((uint16_t)bits);
    case NPU_BF16: return npu_bf16_to_float((uint16_t)bits);
    case NPU_U64: return (double)bits;
    default:
        return npu_dtype_is_float(type) ? npu_code_to_float((uint8_t)bits, type)
                                        : (double)integer_of(bits, type);
    }
}

static uint64_t bits_of_float(double value, npu_dtype type)
{
    float_bits result = {0};
    if (type == NPU_F64)
        result.f64 = value;
    else if (type == NPU_F32)
        result.f32 = (float)value;
    else
        result.bits = (type == NPU_F16 ? npu_float_to_f16 : npu_float_to_bf16)((float)value);
    return result.bits;
}

double npu_element_value(const void *data, npu_dtype type, int64_t index)
{
    return value_of(load_bits(data, type, index), type);
}

static NPU_ALWAYS_INLINE void read_values(double *values, const void *data, npu_dtype type,
                                          size_t size, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = value_of(load_sized(data, size, first + i), type);
}

int64_t npu_element_values(npu_value_batch values, const void *data, npu_dtype type, int64_t first,
                           int64_t end)
{
    int64_t count = npu_min(NPU_VALUE_BATCH, end - first);
    switch (type) {
    case NPU_F32: read_values(values, data, NPU_F32, 4, first, count); break;
    case NPU_F16: read_values(values, data, NPU_F16, 2, first, count); break;
    case NPU_I8: read_values(values, data, NPU_I8, 1, first, count); break;
    case NPU_U8: read_values(values, data, NPU_U8, 1, first, count); break;
    default: read_values(values, data, type, (size_t)npu_dtype_bytes(type), first, count);
    }
    return count;
}

bool npu_all_finite(const void *data, npu_dtype type, int64_t count)
{
    bool all = true;
    npu_value_batch values;
    for (int64_t first = npu_dtype_is_float(type) ? 0 : count; first < count;
         first += NPU_VALUE_BATCH)
        for (int64_t i = npu_element_values(values, data, type, first, count); i-- > 0;)
            all &= isfinite(values[i]) != 0;
    return all;
}

int64_t npu_element_integer(const void *data, npu_dtype type, int64_t index)
{
    return integer_of(load_bits(data, type, index), type);
}

void npu_set_element_integer(void *data, npu_dtype type, int64_t index, int64_t value)
{
    size_t size = (size_t)npu_dtype_bytes(type);
    memcpy((char *)data + (size_t)index * size, &value, size);
}

static bool convert(uint64_t *bits, npu_dtype to_type, npu_dtype from_type)
{
    if (npu_dtype_is_float(from_type)) {
        double value = value_of(*bits, from_type);
        if (npu_dtype_is_low_bit(to_type))
            return npu_float_to_code((uint8_t *)bits, (float)value, to_type);
        *bits = bits_of_float(value, to_type);
        return !isfinite(value) || isfinite(value_of(*bits, to_type));
    }
    int64_t value = integer_of(*bits, from_type);
    *bits = (uint64_t)value;
    return (value >= 0 || from_type != NPU_U64) && value >= npu_dtype_min(to_type) &&
           value <= npu_dtype_max(to_type);
}

int64_t npu_convert_elements(void *to, npu_dtype to_type, const void *from, npu_dtype from_type,
                             int64_t count)
{
    size_t size = (size_t)npu_dtype_bytes(to_type), from_size = (size_t)npu_dtype_bytes(from_type);
    if (to_type == from_type && count > 0) {
        memcpy(to, from, (size_t)count * size);
        return count;
    }
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = load_sized(from, from_size, i);
        if (!convert(&bits, to_type, from_type))
            return i;
        copy_element((char *)to + (size_t)i * size, &bits, size);
    }
    return count;
}

int64_t npu_tensor_bytes(npu_dtype type, const npu_shape *shape)
{
    int64_t count = npu_shape_count(shape), bytes;
    return count < 0 || __builtin_mul_overflow(count, npu_dtype_bytes(type), &bytes) ? -1 : bytes;
}

void npu_shape_write(npu_writer *out, const npu_shape *shape)
{
    npu_put_varint(out, (uint64_t)shape->rank);
    for (int d = 0; d < shape->rank; d++)
        npu_put_varint(out, (uint64_t)shape->dims[d]);
}

npu_shape npu_shape_read(npu_reader *in)
{
    npu_shape shape = {.rank = (int)npu_get_bounded(in, NPU_MAX_RANK)};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = (int64_t)npu_get_bounded(in, INT64_MAX);
    if (npu_tensor_bytes(NPU_I64, &shape) < 0)
        npu_reader_fail(in);
    return shape;
}

void npu_put_elements(npu_writer *writer, const void *data, npu_dtype type, const npu_shape *shape)
{
    npu_put_blob(writer, data, data ? (size_t)npu_tensor_bytes(type, shape) : 0);
}

const void *npu_get_elements(npu_reader *reader, npu_dtype type, const npu_shape *shape,
                             npu_arena *arena)
{
    size_t size;
    void *data = npu_get_array(reader, &size, 1, arena);
    if (size && (int64_t)size != npu_tensor_bytes(type, shape))
        npu_reader_fail(reader);
    return size && !reader->failed ? memcpy(data, npu_get_bytes(reader, size), size) : NULL;
}

bool npu_shape_equal(const npu_shape *a, const npu_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

npu_phrase npu_shape_text(const npu_shape *shape)
{
    if (shape->rank <= 0)
        return npu_phrase_of(shape->rank ? "?" : "scalar");
    npu_phrase text = {{0}};
    for (int i = 0; i < shape->rank; i++) {
        npu_phrase size = npu_phrase_of("%" PRId64, shape->dims[i]);
        text =
            npu_phrase_of("%s%s%s", text.text, i ? "x" : "", shape->dims[i] < 0 ? "?" : size.text);
    }
    return text;
}

npu_status npu_shape_parse(npu_shape *shape, const char *text, npu_error *err)
{
    *shape = (npu_shape){0};
    if (npu_same_name(text, "scalar"))
        return NPU_OK;
    const char *next = text + strspn(text, " [(");
    while (*next >= '0' && *next <= '9') {
        if (shape->rank == NPU_MAX_RANK)
            return npu_fail(err, NPU_ERR_UNSUPPORTED, "the shape '%s' has more than %d dimensions",
                            text, NPU_MAX_RANK);
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(next, &end, 10);
        if (errno || npu_shape_count(shape) < 0)
            return npu_fail(err, NPU_ERR_UNSUPPORTED, "the shape '%s' is too large", text);
        next = end + strspn(end, " ");
        if (*next == ',' || ((*next == 'x' || *next == 'X') && next[1]))
            next += 1 + strspn(next + 1, " ");
    }
    if (shape->rank == 0 || next[strspn(next, " ])")])
        return npu_fail(err, NPU_ERR_INVALID, "found '%s'; expected a shape such as 1x3x224x224",
                        text);
    return NPU_OK;
}
