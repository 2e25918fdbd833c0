/* Several ops as one, which keeps each row in the LRMs from the first of them to the last: a
 * normalization, a softmax, or finding a row's scale and then its codes.
 *
 * It is a reduction whose last dimension runs along the row, and is never cut. It has `stages` in
 * place of expressions. It may have a second output, as the input NPU_SECOND_OUTPUT. */
#ifndef NPU_COMPILER_BACKEND_STAGES_H
#define NPU_COMPILER_BACKEND_STAGES_H

#include "compiler/backend/slice.h"

enum {
    NPU_MOST_STAGES = 8,
    NPU_MOST_STAGE_VALUES = NPU_SECOND_OUTPUT + NPU_MOST_STAGES,
    /* These three share a PE's registers. */
    NPU_MOST_PASS_TOTALS = 2,
    NPU_MOST_PASS_ROW_VALUES = 4,
    NPU_MOST_STAGE_LIVE_TERMS = 10,
};

/* What a stage reads or writes. */
typedef struct {
    npu_dtype type;
    int operand;  /* of the op; NPU_IR_NONE if it never leaves the LRM */
    int pass;     /* the first that uses it */
    bool is_wide; /* it has an element for each of the row's, and not one for all */
} npu_stage_value;

/* A pass is one loop along the row. Its wide maps and the elements of its reductions are inside the
 * loop. The results of those, and its maps of one number for each row, follow. */
typedef struct {
    const npu_ir_op *op;
    int values[NPU_OPERANDS]; /* by the op's own operands; NPU_IR_NONE for those that it lacks */
    int pass;
} npu_row_stage;

typedef struct npu_stages {
    npu_row_stage stages[NPU_MOST_STAGES];
    npu_stage_value values[NPU_MOST_STAGE_VALUES];
    int count, value_count, passes;
    /* The order of its float sums, as in generate.h. The strip is 0 if it has none. */
    int sum_lane_bits;
    int64_t sum_strip;
    uint64_t digest; /* of all that its estimate depends on */
} npu_stages;

/* What the stage computes inside its pass's loop, or NULL. */
static inline const npu_ir_expr *npu_stage_element(const npu_stages *chain,
                                                   const npu_row_stage *stage)
{
    if (stage->op->kind == NPU_IR_REDUCE)
        return &stage->op->element;
    return chain->values[stage->values[NPU_OUTPUT]].is_wide ? &stage->op->result : NULL;
}

#endif
