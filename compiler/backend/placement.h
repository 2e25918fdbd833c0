/* Where each buffer lives. A temporary stays in the OCM for its whole life if it fits. All else
 * lives in external memory, and passes through the rest of the OCM a block at a time. */
#ifndef NPU_COMPILER_BACKEND_PLACEMENT_H
#define NPU_COMPILER_BACKEND_PLACEMENT_H

#include "compiler/ir/ir.h"

typedef struct {
    bool in_ocm;
    uint64_t address; /* in the OCM, or in external memory */
    int64_t bytes;
    /* In the OCM, rows of this many elements are a line apart, so that they start in different
     * banks. 0 for no gaps. */
    int64_t row;
    int32_t first_op, last_op; /* NPU_IR_NONE if no op uses it */
    int32_t replaces;          /* the buffer that it overwrites in place, or NPU_IR_NONE */
} npu_home;

typedef struct {
    npu_home *homes;       /* by buffer */
    int64_t *resident_end; /* by op: all of the OCM from here on is free for blocks */
    uint64_t ports_end, tensors_end, weight_bytes;
    int64_t min_ocm_bytes;
} npu_placement;

npu_placement npu_place_buffers(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_structure *structure);

/* Bytes from the start of a home to its element. */
int64_t npu_home_offset(const npu_home *home, npu_dtype type, int64_t element);

#endif
