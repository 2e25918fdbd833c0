/* Pairs from floats, and pairs that hold the bits of a float64. */
#ifndef NPU_COMPILER_LOWER_PAIR_REAL_H
#define NPU_COMPILER_LOWER_PAIR_REAL_H

#include "compiler/lower/pair.h"

/* Towards zero, and saturating as TO_INT and TO_UINT do. */
npu_term *npu_pair_from_float(npu_lowering *l, npu_term *x, bool is_signed);

/* These round to nearest, and saturate in the same way. */
npu_term *npu_double_to_float(npu_lowering *l, npu_term *bits);
npu_term *npu_double_from_float(npu_lowering *l, npu_term *x);
npu_term *npu_double_to_integer(npu_lowering *l, npu_term *bits, bool is_signed);

#endif
