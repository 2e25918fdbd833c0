#include "base/elements.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/low_bit.h"

/* The host is little-endian, so a narrow element lies in the low bytes. */
static uint64_t load_bits(const void *data, npu_dtype type, int64_t index)
{
    size_t size = (size_t)npu_dtype_bytes(type);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + (size_t)index * size, size);
    return bits;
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

static double value_of(uint64_t bits, npu_dtype type)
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

static inline bool lacks_exponent(const char *data, size_t size, uint32_t exponent, int64_t count)
{
    bool all = true;
    for (size_t i = 0; i < (size_t)count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, data + i * size, size);
        all &= (bits & exponent) != exponent;
    }
    return all;
}

bool npu_all_finite(const void *data, npu_dtype type, int64_t count)
{
    if (type == NPU_F32)
        return lacks_exponent(data, sizeof(float), 0x7f800000, count);
    if (type == NPU_F16)
        return lacks_exponent(data, sizeof(uint16_t), 0x7c00, count);
    bool all = true;
    for (int64_t i = npu_dtype_is_float(type) ? 0 : count; i < count; i++)
        all &= isfinite(npu_element_value(data, type, i)) != 0;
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
    size_t size = (size_t)npu_dtype_bytes(to_type);
    if (to_type == from_type && count > 0) {
        memcpy(to, from, (size_t)count * size);
        return count;
    }
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = load_bits(from, from_type, i);
        if (!convert(&bits, to_type, from_type))
            return i;
        memcpy((char *)to + (size_t)i * size, &bits, size);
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
