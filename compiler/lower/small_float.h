/* Low-bit floats. A value holds their codes, as uint8. */
#ifndef NPU_COMPILER_LOWER_SMALL_FLOAT_H
#define NPU_COMPILER_LOWER_SMALL_FLOAT_H

#include "compiler/lower/value.h"

/* What the codes of that type stand for, in npu_decoded_type. A weight becomes a view whose storage
 * knows its codes. */
npu_value *npu_value_decode(npu_lowering *l, npu_value *codes, npu_dtype type);

typedef enum { NPU_EXPONENT_UP, NPU_EXPONENT_DOWN, NPU_EXPONENT_NEAREST } npu_exponent_rounding;

/* As ONNX's Cast has it. Only NPU_F8_E8M0 has a choice of rounding. */
typedef struct {
    npu_dtype type;
    bool saturates;
    npu_exponent_rounding rounding;
} npu_encoding;

/* The codes of float32 elements. */
npu_value *npu_value_encode(npu_lowering *l, npu_value *x, npu_encoding how);

#endif
