/* Matrix products of any type. The MACs take 32- and 64-bit integers byte by byte. */
#ifndef NPU_COMPILER_OPS_KIT_MATMUL_H
#define NPU_COMPILER_OPS_KIT_MATMUL_H

#include "compiler/lower/value.h"

/* As numpy's, which wraps. */
npu_value *npu_ops_matmul(npu_lowering *l, npu_value *a, npu_value *b);

#endif
