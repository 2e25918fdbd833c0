/* The blocks of all ops in order, with a place in the OCM for every copy and a time for every load.
 * Loads go in the order of their use, each as early as its place, its data and the queue allow. */
#ifndef NPU_COMPILER_BACKEND_SCHEDULE_H
#define NPU_COMPILER_BACKEND_SCHEDULE_H

#include "compiler/backend/operands.h"

typedef struct {
    int32_t op;
    npu_block block;
    int32_t copies[NPU_OPERANDS]; /* OCM addresses; 0 for an operand that is not staged */
    int64_t ocm_bytes;            /* in use while it runs */
} npu_task;

typedef struct {
    int64_t task; /* the first to use it */
    int operand;
    int64_t issue_at; /* it is issued just before this task */
} npu_load;

typedef struct {
    NPU_VEC(npu_task) tasks;
    NPU_VEC(npu_load) loads;
    int64_t ocm_end; /* past the highest address that is ever used */
} npu_schedule;

npu_schedule npu_make_schedule(npu_scope *scope, const npu_ir_graph *graph,
                               const npu_placement *placement, const npu_structure *structure,
                               bool prefetch);

#endif
