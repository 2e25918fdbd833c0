#include "compiler/ir/packed.h"

#include <string.h>

#include "base/math.h"

typedef struct {
    npu_ir_constant *source;
    npu_dtype type; /* the low-bit one */
    int64_t count;
} recoding;

static npu_ir_constant *recode(npu_scope *scope, npu_dtype type, int64_t count,
                               npu_ir_constant_fill *fill, recoding from)
{
    return npu_ir_constant_computed(scope, type, count, fill,
                                    npu_copy(scope, &from, 1, sizeof from));
}

static void fill_unpacked(npu_scope *scope, void *elements, const void *context)
{
    const recoding *from = context;
    npu_unpack_codes(elements, npu_ir_constant_bytes(scope, from->source), from->type, from->count);
}

npu_ir_constant *npu_ir_constant_unpacked(npu_scope *scope, npu_dtype type, int64_t count,
                                          npu_ir_constant *packed)
{
    return recode(scope, type, count, fill_unpacked, (recoding){packed, type, count});
}

npu_ir_constant *npu_ir_constant_stored(npu_scope *scope, npu_dtype type, int64_t count,
                                        const void *bytes)
{
    if (npu_codes_per_byte(type) == 1)
        return npu_ir_constant_borrow(scope, type, count, bytes);
    return npu_ir_constant_unpacked(
        scope, type, count,
        npu_ir_constant_borrow(scope, NPU_U8, npu_packed_bytes(type, count), bytes));
}

static void fill_packed(npu_scope *scope, void *elements, const void *context)
{
    const recoding *from = context;
    bool was_made = npu_ir_constant_is_made(from->source);
    npu_pack_codes(elements, npu_ir_constant_bytes(scope, from->source), from->type, from->count);
    if (!was_made)
        npu_ir_constant_release(from->source);
}

npu_ir_constant *npu_ir_constant_packed(npu_scope *scope, npu_ir_constant *constant)
{
    recoding codes = {constant, npu_ir_constant_type(constant), npu_ir_constant_count(constant)};
    const recoding *origin = npu_ir_constant_context(constant, fill_unpacked);
    if (origin)
        return origin->source;
    if (npu_codes_per_byte(codes.type) == 1)
        return constant;
    return recode(scope, NPU_U8, npu_packed_bytes(codes.type, codes.count), fill_packed, codes);
}

static void fill_decoded(npu_scope *scope, void *elements, const void *context)
{
    const recoding *from = context;
    const uint8_t *codes = npu_ir_constant_bytes(scope, from->source);
    size_t size = (size_t)npu_dtype_bytes(npu_decoded_type(from->type));
    uint32_t values[UINT8_MAX + 1];
    for (size_t code = 0; code < NPU_COUNT(values); code++) {
        float value = npu_code_to_float((uint8_t)code, from->type);
        values[code] = size == sizeof value ? npu_float_bits(value) : npu_float_to_f16(value);
    }
    for (size_t i = 0; i < (size_t)from->count; i++)
        memcpy((uint8_t *)elements + i * size, &values[codes[i]], size);
}

npu_ir_constant *npu_ir_constant_decoded(npu_scope *scope, npu_ir_constant *codes)
{
    recoding from = {codes, npu_ir_constant_type(codes), npu_ir_constant_count(codes)};
    return recode(scope, npu_decoded_type(from.type), from.count, fill_decoded, from);
}

static void fill_copy(npu_scope *scope, void *elements, const void *context)
{
    const recoding *from = context;
    memcpy(elements, npu_ir_constant_bytes(scope, from->source), (size_t)from->count);
}

npu_ir_constant *npu_ir_constant_held_as(npu_scope *scope, npu_ir_constant *constant,
                                         npu_dtype type)
{
    recoding from = {constant, npu_ir_constant_type(constant), npu_ir_constant_count(constant)};
    if (from.type == type || !(npu_dtype_is_low_bit(type) || npu_dtype_is_low_bit(from.type)))
        return constant;
    return recode(scope, type, from.count, fill_copy, from);
}
