/* Element types. */
#ifndef NPU_BASE_DTYPE_H
#define NPU_BASE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

/* The values are ONNX's, and are stored in compiled models and descriptors. */
typedef enum {
    NPU_NO_TYPE = 0,
    NPU_F32 = 1,
    NPU_U8 = 2,
    NPU_I8 = 3,
    NPU_U16 = 4,
    NPU_I16 = 5,
    NPU_I32 = 6,
    NPU_I64 = 7,
    NPU_BOOL = 9,
    NPU_F16 = 10,
    NPU_F64 = 11,
    NPU_U32 = 12,
    NPU_U64 = 13,
    NPU_BF16 = 16,
    /* The low-bit types; see low_bit.h. */
    NPU_F8_E4M3 = 17,
    NPU_F8_E4M3_UZ = 18,
    NPU_F8_E5M2 = 19,
    NPU_F8_E5M2_UZ = 20,
    NPU_U4 = 21,
    NPU_I4 = 22,
    NPU_F4_E2M1 = 23,
    NPU_F8_E8M0 = 24,
    NPU_U2 = 25,
    NPU_I2 = 26,
} npu_dtype;

/* As stored. 0 for a value that is not one of the types above. */
int npu_dtype_bits(npu_dtype type);

/* Of an element of a host tensor, which has at least one. 0 likewise. */
int npu_dtype_bytes(npu_dtype type);
/* As numpy spells it: "float32". */
const char *npu_dtype_name(npu_dtype type);
bool npu_dtype_is_float(npu_dtype type);
/* The range of an integer or bool type. That of uint64 stops at INT64_MAX. */
int64_t npu_dtype_min(npu_dtype type);
int64_t npu_dtype_max(npu_dtype type);

/* Narrowing rounds to nearest even. */
float npu_f16_to_float(uint16_t bits);
uint16_t npu_float_to_f16(float value);
float npu_bf16_to_float(uint16_t bits);
uint16_t npu_float_to_bf16(float value);

#endif
