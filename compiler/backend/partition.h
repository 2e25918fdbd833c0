/* Shares each op out among the cores. A temporary stays private where no core needs what another
 * wrote. Otherwise it goes through external memory, behind a barrier. */
#ifndef NPU_COMPILER_BACKEND_PARTITION_H
#define NPU_COMPILER_BACKEND_PARTITION_H

#include "compiler/backend/slice.h"

/* Returns a workload for each core. All have the graph's buffers, with the shared temporaries made
 * outputs that have no port. */
npu_workload *npu_partition(npu_scope *scope, const npu_ir_graph *graph,
                            const npu_structure *structure);

#endif
