#include "base/low_bit.h"

#include <math.h>

#include "base/math.h"

enum { EXPONENT_BIAS = 127, NO_EXPONENT = 0xff }; /* of NPU_F8_E8M0 */

int64_t npu_packed_bytes(npu_dtype type, int64_t count)
{
    return npu_ceil_div(count, npu_codes_per_byte(type)) * npu_dtype_bytes(type);
}

static inline void pack(uint8_t *restrict packed, const uint8_t *restrict codes, int bits,
                        int64_t count)
{
    const int each = 8 / bits;
    for (int64_t first = 0; first < count; first += each) {
        unsigned byte = 0;
        for (int i = 0; i < each && first + i < count; i++)
            byte |= (codes[first + i] & ((1u << bits) - 1)) << i * bits;
        *packed++ = (uint8_t)byte;
    }
}

void npu_pack_codes(uint8_t *packed, const uint8_t *codes, npu_dtype type, int64_t count)
{
    if (npu_dtype_bits(type) == 4)
        pack(packed, codes, 4, count);
    else
        pack(packed, codes, npu_dtype_bits(type), count);
}

void npu_unpack_codes(uint8_t *codes, const uint8_t *packed, npu_dtype type, int64_t count)
{
    int bits = npu_dtype_bits(type);
    bool is_signed = npu_dtype_holder(type) == NPU_I8;
    size_t done = 0;
    /* The usual width, in a loop that compilers vectorize. */
    for (uint8_t sign = is_signed ? 8 : 0; bits == 4 && done + 2 <= (size_t)count; done += 2) {
        codes[done] = (uint8_t)(((packed[done / 2] & 15) ^ sign) - sign);
        codes[done + 1] = (uint8_t)((packed[done / 2] >> 4 ^ sign) - sign);
    }
    for (; done < (size_t)count; done++)
        codes[done] = npu_packed_code(packed, bits, is_signed, done);
}

const npu_small_float *npu_small_float_of(npu_dtype type)
{
    static const npu_small_float FORMATS[] = {
        [NPU_F8_E4M3] = {3, 7, 0x80, 0x7e, 0x7f, false},
        [NPU_F8_E4M3_UZ] = {3, 8, 0x80, 0x7f, 0x80, false},
        [NPU_F8_E5M2] = {2, 15, 0x80, 0x7b, 0x7e, true},
        [NPU_F8_E5M2_UZ] = {2, 16, 0x80, 0x7f, 0x80, false},
        [NPU_F4_E2M1] = {1, 1, 0x8, 0x7, 0, false},
    };
    return &FORMATS[type];
}

float npu_code_to_float(uint8_t code, npu_dtype type)
{
    if (type == NPU_F8_E8M0)
        return code == NO_EXPONENT ? NAN : ldexpf(1, code - EXPONENT_BIAS);
    const npu_small_float *format = npu_small_float_of(type);
    int magnitude = code & (format->sign - 1), one = 1 << format->fraction_bits;
    int exponent = magnitude / one;
    float value = ldexpf((float)(exponent ? one + magnitude % one : magnitude),
                         (exponent ? exponent : 1) - format->bias - format->fraction_bits);
    if (format->has_infinity && magnitude == format->largest + 1)
        value = INFINITY;
    else if (magnitude > format->largest || (format->nan && code == format->nan))
        return NAN;
    return code & format->sign ? -value : value;
}

static bool to_exponent(uint8_t *code, float value)
{
    float power = rintf(log2f(value)) + EXPONENT_BIAS;
    bool fits = power >= 0 && power < NO_EXPONENT;
    *code = fits ? (uint8_t)power : NO_EXPONENT;
    return fits || isnan(value);
}

bool npu_float_to_code(uint8_t *code, float value, npu_dtype type)
{
    if (type == NPU_F8_E8M0)
        return to_exponent(code, value);
    const npu_small_float *format = npu_small_float_of(type);
    uint8_t sign = signbit(value) ? format->sign : 0;
    if (!isfinite(value)) {
        *code = sign | (isnan(value) ? format->nan : format->largest + 1);
        return isnan(value) ? format->nan != 0 : format->has_infinity;
    }
    int least = 1 - format->bias,
        exponent = value == 0 ? least : (int)npu_max(ilogbf(value), least);
    int magnitude = (int)rintf(ldexpf(fabsf(value), format->fraction_bits - exponent)) +
                    ((exponent - least) << format->fraction_bits);
    *code = (uint8_t)(npu_min(magnitude, format->largest) |
                      (magnitude || format->nan != format->sign ? sign : 0));
    return magnitude <= format->largest;
}
