/* The product of floats, quantized on the spot, with weights that are codes. */
#ifndef NPU_COMPILER_OPS_INTEGER_H
#define NPU_COMPILER_OPS_INTEGER_H

#include "compiler/lower/value.h"

typedef struct {
    npu_value *codes;
    npu_value *scale, *zero; /* one, or one for each column; `zero` may be NULL */
    npu_value *source;       /* what `codes` is a copy of, or NULL */
} npu_coded_matrix;

/* As DynamicQuantizeMatMul. `bias` may be NULL. */
npu_value *npu_ops_dynamic_matmul(npu_lowering *l, npu_value *a, npu_coded_matrix b,
                                  npu_value *bias);

#endif
