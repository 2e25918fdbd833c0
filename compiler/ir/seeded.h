/* Pseudo-random elements, of which any run can be made without those before it. */
#ifndef NPU_COMPILER_IR_SEEDED_H
#define NPU_COMPILER_IR_SEEDED_H

#include <stdint.h>

#include "base/dtype.h"

/* Uniform in [low, high], which the type must hold. */
typedef struct {
    npu_dtype type;
    uint64_t seed;
    double low, high;
} npu_seeded;

/* Writes the elements [first, first + count). */
void npu_seeded_fill(void *elements, const npu_seeded *values, int64_t first, int64_t count);

#endif
