/* A float port that the device holds as integer codes, which the host converts. */
#ifndef NPU_OBJECT_CODING_H
#define NPU_OBJECT_CODING_H

#include "base/bytes.h"
#include "base/tensor.h"

/* value = (code - zero) * scale. A port without codes has a scale of 0. */
typedef struct {
    float scale;
    int32_t zero;
} npu_coding;

/* Whether it can stand between a port's type and the device's. */
bool npu_coding_fits(npu_coding coding, npu_dtype type, npu_dtype codes);

void npu_coding_write(npu_writer *out, npu_coding coding);
npu_coding npu_coding_read(npu_reader *in);

/* As the device's QuantizeLinear and DequantizeLinear. `values` is of any float type. */
void npu_coding_encode(npu_coding coding, void *codes, npu_dtype type, const npu_tensor *values);
void npu_coding_decode(npu_coding coding, float *values, const void *codes, npu_dtype type,
                       int64_t count);

#endif
