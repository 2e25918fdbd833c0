/* Cuts an op into blocks whose copies fit in the free OCM, and orders them. */
#ifndef NPU_COMPILER_BACKEND_BLOCKING_H
#define NPU_COMPILER_BACKEND_BLOCKING_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/operands.h"

/* With so many times their size free, weights are not cut. */
enum { NPU_ROOM_FOR_WHOLE_WEIGHTS = 4 };

typedef struct {
    int64_t extent[NPU_IR_MAX_DIMS];
    int8_t order[NPU_IR_MAX_DIMS]; /* of the loops over blocks, outermost first */
    int64_t room;                  /* that its copies need */
    double reloaded_bytes;         /* that are loaded more than once */
} npu_blocking;

/* The copies of any one block take at most `room` bytes. Throws if no blocking does that. */
npu_blocking npu_choose_blocking(npu_scope *scope, const npu_placed_op *placed,
                                 const npu_costs *costs, int64_t room);

npu_block npu_first_block(const npu_blocking *blocking);
/* The first follows the last. */
void npu_next_block(npu_block *block, const npu_blocking *blocking, const npu_ir_op *op);

#endif
