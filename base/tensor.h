/* Dense row-major tensors on the host. */
#ifndef NPU_BASE_TENSOR_H
#define NPU_BASE_TENSOR_H

#include <stdint.h>

#include "base/dtype.h"

enum { NPU_MAX_RANK = 8 };

typedef struct {
    int rank;
    int64_t dims[NPU_MAX_RANK];
} npu_shape;

typedef struct {
    const char *name;
    npu_dtype type;
    npu_shape shape;
    void *data; /* NULL where only the description is known */
} npu_tensor;

/* -1 if a dimension is negative or the product overflows. */
static inline int64_t npu_shape_count(const npu_shape *shape)
{
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(count, shape->dims[i], &count))
            return -1;
    return count;
}

#endif
