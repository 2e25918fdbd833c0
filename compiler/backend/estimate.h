/* The cost model, for choices that are made before code exists. */
#ifndef NPU_COMPILER_BACKEND_ESTIMATE_H
#define NPU_COMPILER_BACKEND_ESTIMATE_H

#include "compiler/backend/kernel.h"
#include "compiler/backend/placement.h"
#include "hw/bandwidth.h"

/* In choosing bands, traffic weighs more than the time that it takes, since it is what they are
 * for, and costs most of the energy. */
#define NPU_TRAFFIC_WEIGHT 2.0

typedef struct {
    const npu_structure *structure;
    const npu_bandwidth *bandwidth;
    npu_memo *memo;
    int64_t tensor_bytes; /* of the OCM, that tensors may take */
    int64_t passes;       /* over the batch, of which each is planned as if it were alone */
} npu_costs;

/* INFINITY for a partial kernel whose results the array cannot hold. */
double npu_estimate_kernel(const npu_kernel *kernel, const npu_costs *costs);

/* As if all its operands were in the OCM. */
double npu_estimate_op(const npu_ir_graph *graph, const npu_ir_op *op, const npu_costs *costs);

/* For one core's bytes, while each of the others moves as many. */
double npu_estimate_transfers(const npu_costs *costs, double read, double written);

/* The op as one block, or as a part of one if that has too many points. Returns how many parts. */
double npu_whole_kernel(npu_kernel *kernel, const npu_ir_graph *graph,
                        const npu_placement *placement, const npu_ir_op *op);

#endif
