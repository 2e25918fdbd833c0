/* The blocks of one core's ops in order, with a place in the OCM for every copy. */
#ifndef NPU_COMPILER_BACKEND_SCHEDULE_H
#define NPU_COMPILER_BACKEND_SCHEDULE_H

#include "compiler/backend/op_plan.h"

typedef struct {
    int32_t op;
    npu_route route;
    bool loads_itself; /* as in its op's plan */
    bool spares_ocm;   /* its MACs leave the OCM's banks mostly idle */
    npu_block block;
    int32_t copies[NPU_OPERANDS]; /* OCM addresses; 0 for an operand that is not staged */
    int64_t ocm_bytes;            /* in use while it runs */
    int64_t local_bytes;          /* of those, a kernel's local memory, or attention's tiles */
    double cycles;                /* a rough estimate, without waits for external memory */
    double stored;                /* the bytes of a copy of the result that it starts */
} npu_block_task;

typedef struct {
    int64_t task; /* the first to use it */
    int operand;
    int64_t ready; /* the first task before which its place is free and its data written */
    int64_t ocm_bytes, slices, transfers;
    double traffic;
    bool follows_store; /* it is ready only once an earlier task's result is stored */
} npu_load;

typedef struct {
    NPU_VEC(npu_block_task) tasks;
    NPU_VEC(npu_load) loads; /* in the order of their use */
    int64_t ocm_end;         /* past the highest address used, had kept weights no gap below */
} npu_schedule;

npu_schedule npu_make_schedule(npu_scope *scope, const npu_workload *work,
                               const npu_placement *placement, const npu_op_plan *plans,
                               const npu_costs *costs, bool prefetch);

#endif
