/* Shares each op out among the cores, and puts in the exchanges and barriers between them. */
#ifndef NPU_COMPILER_BACKEND_PARTITION_H
#define NPU_COMPILER_BACKEND_PARTITION_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/slice.h"

/* Returns a workload for each core. All have the same buffers: the graph's, then those of the
 * exchanges. What the cores share through external memory is an output that has no port. */
npu_workload *npu_partition(npu_scope *scope, const npu_ir_graph *graph, const npu_costs *costs);

#endif
