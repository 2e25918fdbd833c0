/* The safetensors format: the length of a header, the header in JSON, and the tensors' bytes. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_SAFETENSORS_H
#define NPU_COMPILER_FRONTEND_LLAMA_SAFETENSORS_H

#include "base/file.h"
#include "base/scope.h"
#include "base/tensor.h"

typedef struct {
    const char *name;
    const char *type_name; /* as the file has it: "BF16" */
    npu_dtype type;        /* NPU_NO_TYPE unless it is float32, float16 or bfloat16 */
    npu_shape shape;
    const uint8_t *bytes; /* in the file; may be unaligned */
    size_t size;
} npu_safetensor;

typedef NPU_VEC(npu_safetensor) npu_safetensors;

/* Checks the whole layout, and touches only the header. The caller adds the file's name to what it
 * throws. */
npu_safetensors npu_safetensors_read(npu_scope *scope, npu_bytes file);

#endif
