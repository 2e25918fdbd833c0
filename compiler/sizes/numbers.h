/* The elements of small tensors as expressions, which follow the graph's arithmetic on sizes. */
#ifndef NPU_COMPILER_SIZES_NUMBERS_H
#define NPU_COMPILER_SIZES_NUMBERS_H

#include "compiler/sizes/sizing.h"

/* Row-major. NULL for a tensor that is large or counted, or whose floats may not be whole. */
const npu_size *npu_numbers_of(const npu_sizing *s, npu_edge *edge);

typedef struct {
    const npu_size *items; /* NULL if absent */
    int64_t count;
} npu_size_list;

/* npu_node_need_ints, for a list that may be computed. */
npu_size_list npu_node_numbers(const npu_sizing *s, const char *attribute, size_t input);

#endif
