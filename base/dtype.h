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
} npu_dtype;

/* 0 for a value that is not one of the types above. */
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
