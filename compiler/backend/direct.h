/* A copy between the OCM and external memory, which DMA does without the array. */
#ifndef NPU_COMPILER_BACKEND_DIRECT_H
#define NPU_COMPILER_BACKEND_DIRECT_H

#include "compiler/backend/operands.h"

typedef struct {
    npu_op op; /* NPU_OP_DMA_LOAD or NPU_OP_DMA_STORE */
    npu_footprint footprint;
    int64_t ocm_address;
} npu_direct_copy;

/* False if the op is no such copy, or its runs are too short for DMA to do it well. */
bool npu_find_direct_copy(npu_direct_copy *copy, const npu_placed_op *placed);

#endif
