/* Copying a strided tensor into a dense one on the host. */
#ifndef NPU_COMPILER_IR_STRIDED_H
#define NPU_COMPILER_IR_STRIDED_H

#include <stdbool.h>

#include "base/tensor.h"

/* Every dimension is at least 1. */
typedef struct {
    npu_shape shape;
    int64_t strides[NPU_MAX_RANK]; /* in elements */
} npu_strided;

/* The least and greatest element reached, counted from the first. False on overflow. */
bool npu_strided_reach(int64_t *low, int64_t *high, const npu_strided *layout);

/* Drops and merges dimensions, without changing the order of elements. At least one stays. */
void npu_strided_simplify(npu_strided *layout);

/* `from` is the first element, and any byte between it and `end` may be read. The rank is at least
 * 1 and `width` is 1, 2, 4 or 8 bytes. */
void npu_strided_copy(void *to, const void *from, const void *end, const npu_strided *layout,
                      int width);

#endif
