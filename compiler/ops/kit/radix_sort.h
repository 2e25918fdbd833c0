/* A stable sort whose work grows with the number of keys times their bits. */
#ifndef NPU_COMPILER_OPS_KIT_RADIX_SORT_H
#define NPU_COMPILER_OPS_KIT_RADIX_SORT_H

#include "compiler/lower/value.h"

/* Both are int32, with the shape of what was sorted. */
typedef struct {
    npu_value *keys;
    npu_value *places; /* where along the axis each key was */
} npu_sorted;

/* Upwards along an axis, by the low `bits` of int32 keys. There is at least one key. */
npu_sorted npu_radix_sort(npu_lowering *l, npu_value *keys, int axis, int bits);

#endif
