/* Matrix products of 32- and 64-bit integers, which the MACs compute byte by byte. */
#ifndef NPU_COMPILER_OPS_WIDE_PRODUCT_H
#define NPU_COMPILER_OPS_WIDE_PRODUCT_H

#include "compiler/lower/value.h"

/* As numpy's matmul, which wraps. */
npu_value *npu_ops_wide_product(npu_lowering *l, npu_value *a, npu_value *b);

#endif
