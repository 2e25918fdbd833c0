/* How each op is to be done, which is settled before any of its blocks is listed. */
#ifndef NPU_COMPILER_BACKEND_OP_PLAN_H
#define NPU_COMPILER_BACKEND_OP_PLAN_H

#include "compiler/backend/attention_plan.h"

typedef struct {
    npu_route route;
    bool loads_itself; /* it issues loads of its own, which must not queue behind prefetches */
    npu_blocking blocking;
    int64_t blocks;
    double cycles; /* a rough estimate for all of them, without waits for external memory */
    double own_loads, own_stores; /* the bytes that it moves, other than to and from copies */
    const npu_attention_plan *attention; /* of that op; else NULL */
} npu_op_plan;

/* One for each op of the graph. */
const npu_op_plan *npu_plan_ops(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_placement *placement, const npu_costs *costs);

#endif
