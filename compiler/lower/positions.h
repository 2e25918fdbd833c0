/* Constants that count. */
#ifndef NPU_COMPILER_LOWER_POSITIONS_H
#define NPU_COMPILER_LOWER_POSITIONS_H

#include "compiler/lower/value.h"

typedef struct {
    npu_dtype type; /* an integer one */
    int64_t count, start, step;
} npu_progression;

npu_value *npu_value_progression(npu_lowering *l, npu_progression progression);

/* The int32 constants 0 to count - 1, along `axis` of a tensor of that rank. */
npu_value *npu_value_positions(npu_lowering *l, int64_t count, int axis, int rank);

#endif
