/* Sums of integers that may pass 32 bits. They are taken in parts that cannot, and the parts are
 * added without loss. */
#ifndef NPU_COMPILER_LOWER_LONG_SUM_H
#define NPU_COMPILER_LOWER_LONG_SUM_H

#include "compiler/lower/value.h"

/* The totals of the parts' upper and lower halves. A zeroed one is empty. */
typedef struct {
    npu_value *upper, *lower;
    int parts;
} npu_long_sum;

/* The most that a code of that type can differ from the zero point. */
int64_t npu_code_reach(npu_dtype type, double zero);

/* An axis of `extent` indices, each of which adds at most `largest` to a sum's magnitude, is cut
 * into nearly equal parts of this many. One index may alone be too much. */
int64_t npu_long_sum_stride(int64_t extent, double largest);

/* `part` is int32. */
void npu_long_sum_add(npu_lowering *l, npu_long_sum *sum, npu_value *part);

/* As float32. */
npu_value *npu_long_sum_total(npu_lowering *l, const npu_long_sum *sum);

#endif
