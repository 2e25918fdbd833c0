/* The device's registers and buffers have no 64-bit types. */
#ifndef NPU_COMPILER_LOWER_NARROW_H
#define NPU_COMPILER_LOWER_NARROW_H

#include "base/dtype.h"

/* The type that holds a value which is not a pair of words. */
static inline npu_dtype npu_narrow_type(npu_dtype type)
{
    return type == NPU_I64 ? NPU_I32 : type == NPU_U64 ? NPU_U32 : type == NPU_F64 ? NPU_F32 : type;
}

#endif
