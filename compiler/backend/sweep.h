/* Gathers and scatters of many short rows in a large table. The table goes through the OCM a piece
 * at a time, and all indices are tried on each piece. For a few pieces that is far faster than a
 * DMA for each row; see indirect.h. */
#ifndef NPU_COMPILER_BACKEND_SWEEP_H
#define NPU_COMPILER_BACKEND_SWEEP_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/placement.h"

/* The workload itself if no op gains. */
const npu_workload *npu_sweep_tables(npu_scope *scope, const npu_workload *work,
                                     const npu_costs *costs);

#endif
