#include "base/dtype.h"

#include <math.h>

#include "base/half.h"
#include "base/math.h"

typedef struct {
    const char *name;
    int bits;
    bool is_float;
    int64_t min, max;
} traits;

static const traits TRAITS[] = {
    [NPU_NO_TYPE] = {"unknown", 0, false, 0, 0},
    [NPU_F32] = {"float32", 32, true, 0, 0},
    [NPU_U8] = {"uint8", 8, false, 0, UINT8_MAX},
    [NPU_I8] = {"int8", 8, false, INT8_MIN, INT8_MAX},
    [NPU_U16] = {"uint16", 16, false, 0, UINT16_MAX},
    [NPU_I16] = {"int16", 16, false, INT16_MIN, INT16_MAX},
    [NPU_I32] = {"int32", 32, false, INT32_MIN, INT32_MAX},
    [NPU_I64] = {"int64", 64, false, INT64_MIN, INT64_MAX},
    [NPU_BOOL] = {"bool", 8, false, 0, 1},
    [NPU_F16] = {"float16", 16, true, 0, 0},
    [NPU_F64] = {"float64", 64, true, 0, 0},
    [NPU_U32] = {"uint32", 32, false, 0, UINT32_MAX},
    [NPU_U64] = {"uint64", 64, false, 0, INT64_MAX},
    [NPU_BF16] = {"bfloat16", 16, true, 0, 0},
    [NPU_F8_E4M3] = {"float8e4m3fn", 8, true, 0, 0},
    [NPU_F8_E4M3_UZ] = {"float8e4m3fnuz", 8, true, 0, 0},
    [NPU_F8_E5M2] = {"float8e5m2", 8, true, 0, 0},
    [NPU_F8_E5M2_UZ] = {"float8e5m2fnuz", 8, true, 0, 0},
    [NPU_U4] = {"uint4", 4, false, 0, 15},
    [NPU_I4] = {"int4", 4, false, -8, 7},
    [NPU_F4_E2M1] = {"float4e2m1", 4, true, 0, 0},
    [NPU_F8_E8M0] = {"float8e8m0", 8, true, 0, 0},
    [NPU_U2] = {"uint2", 2, false, 0, 3},
    [NPU_I2] = {"int2", 2, false, -2, 1},
};

static const traits *traits_of(npu_dtype type)
{
    return (size_t)type < NPU_COUNT(TRAITS) && TRAITS[type].name ? &TRAITS[type] : TRAITS;
}

int npu_dtype_bits(npu_dtype type)
{
    return traits_of(type)->bits;
}

int npu_dtype_bytes(npu_dtype type)
{
    return (npu_dtype_bits(type) + 7) / 8;
}

const char *npu_dtype_name(npu_dtype type)
{
    return traits_of(type)->name;
}

bool npu_dtype_is_float(npu_dtype type)
{
    return traits_of(type)->is_float;
}

int64_t npu_dtype_min(npu_dtype type)
{
    return traits_of(type)->min;
}

int64_t npu_dtype_max(npu_dtype type)
{
    return traits_of(type)->max;
}

float npu_f16_to_float(uint16_t bits)
{
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16;
    uint32_t magnitude = (uint32_t)(bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00)
        return npu_bits_float(sign | 0x7f800000 | magnitude);
    if ((bits & 0x7c00) == 0)
        return npu_bits_float(sign | npu_float_bits((float)(bits & 0x3ff) * 0x1p-24f));
    return npu_bits_float(sign | (magnitude + (112u << 23)));
}

uint16_t npu_float_to_f16(float value)
{
    uint32_t sign = npu_float_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (isnan(value))
        return 0x7e00;
    if (magnitude >= NPU_LEAST_INFINITE_HALF)
        return (uint16_t)(sign | 0x7c00);
    /* Adding a half leaves exactly the bits of a subnormal, rounded. */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (npu_float_bits(magnitude + 0.5f) - npu_float_bits(0.5f)));
    uint32_t bits = npu_float_bits(magnitude) - (112u << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

float npu_bf16_to_float(uint16_t bits)
{
    return npu_bits_float((uint32_t)bits << 16);
}

uint16_t npu_float_to_bf16(float value)
{
    uint32_t bits = npu_float_bits(value);
    return isnan(value) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
