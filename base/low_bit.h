/* The low-bit types: 8- and 4-bit floats, and 4- and 2-bit integers. Files and the device pack
 * their codes, from the low bits of a byte up. A host tensor gives each element a byte, in which a
 * signed integer is extended. */
#ifndef NPU_BASE_LOW_BIT_H
#define NPU_BASE_LOW_BIT_H

#include <stddef.h>

#include "base/dtype.h"

static inline bool npu_dtype_is_low_bit(npu_dtype type)
{
    return type >= NPU_F8_E4M3 && type <= NPU_I2;
}

/* The type whose values are those bytes. Any other type is its own. */
static inline npu_dtype npu_dtype_holder(npu_dtype type)
{
    return !npu_dtype_is_low_bit(type) ? type : type == NPU_I4 || type == NPU_I2 ? NPU_I8 : NPU_U8;
}

/* The type in which callers give and take its values. */
static inline npu_dtype npu_dtype_widened(npu_dtype type)
{
    return npu_dtype_is_low_bit(type) && npu_dtype_is_float(type) ? NPU_F32
                                                                  : npu_dtype_holder(type);
}

/* 1 for any type of 8 bits or more. */
static inline int npu_codes_per_byte(npu_dtype type)
{
    return npu_dtype_is_low_bit(type) ? 8 / npu_dtype_bits(type) : 1;
}

/* The bytes of `count` packed elements, of any type. */
int64_t npu_packed_bytes(npu_dtype type, int64_t count);

/* The byte that holds element `index`. */
static inline uint8_t npu_packed_code(const uint8_t *packed, int bits, bool is_signed, size_t index)
{
    uint8_t high = (uint8_t)(packed[index * (size_t)bits / 8]
                             << (8 - (size_t)bits - index * (size_t)bits % 8));
    return (uint8_t)(is_signed ? (int8_t)high >> (8 - bits) : high >> (8 - bits));
}

/* Between `count` bytes and their packed form, whose spare bits are 0. */
void npu_pack_codes(uint8_t *packed, const uint8_t *codes, npu_dtype type, int64_t count);
void npu_unpack_codes(uint8_t *codes, const uint8_t *packed, npu_dtype type, int64_t count);

/* A low-bit float other than NPU_F8_E8M0, which is only an exponent. The last three are codes. */
typedef struct {
    int fraction_bits, bias;
    uint8_t sign, largest;
    uint8_t nan;       /* `sign` where that is the only one, so that zero has no sign; 0 for none */
    bool has_infinity; /* just above the largest */
} npu_small_float;

const npu_small_float *npu_small_float_of(npu_dtype type);

/* Of any low-bit float. The second rounds to nearest even, and says whether the type has room. */
float npu_code_to_float(uint8_t code, npu_dtype type);
bool npu_float_to_code(uint8_t *code, float value, npu_dtype type);

#endif
