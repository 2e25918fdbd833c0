/* What is known of each buffer before it has an address: its life, its layout in the OCM, and
 * whether it can overwrite another. */
#ifndef NPU_COMPILER_BACKEND_HOMES_H
#define NPU_COMPILER_BACKEND_HOMES_H

#include "compiler/backend/slice.h"

typedef struct {
    bool in_ocm;
    int64_t ocm_address;
    uint64_t ext_address;
    int64_t bytes; /* in the OCM */
    /* In the OCM, rows of this many elements have a gap after them, so that they start in
     * different banks. 0 for no gaps. */
    int64_t row;
    int32_t first_op, last_op; /* NPU_IR_NONE if no op uses it */
    int32_t replaces;          /* the buffer that it overwrites in place, or NPU_IR_NONE */
    int64_t traffic;           /* bytes that ops read and write */
    int64_t weights_after;     /* bytes of weights that are last read after its last op */
} npu_home;

/* One for each buffer. */
npu_home *npu_survey_homes(npu_scope *scope, const npu_ir_graph *graph, int64_t ocm_bytes);
/* The same, with only their first and last ops and their traffic. */
npu_home *npu_survey_lives(npu_scope *scope, const npu_ir_graph *graph);

/* Bytes from the start of a home to its element. */
int64_t npu_home_offset(const npu_home *home, npu_dtype type, int64_t element);

#endif
