/* Conversions between types. */
#ifndef NPU_COMPILER_OPS_KIT_CAST_H
#define NPU_COMPILER_OPS_KIT_CAST_H

#include "compiler/lower/operator.h"
#include "compiler/lower/pair.h"

/* As ONNX's Cast. */
npu_value *npu_ops_cast(npu_lowering *l, npu_value *x, npu_dtype type);

/* An input of the current node, or NULL. Low-bit floats become what their codes stand for. */
npu_value *npu_ops_decoded(npu_lowering *l, int input);

/* Integers as 64 bits, signed unless they have 64 already. */
static inline npu_value *npu_ops_as_pairs(npu_lowering *l, npu_value *x)
{
    return npu_is_pair(x->term) ? x : npu_ops_cast(l, x, NPU_I64);
}

#endif
