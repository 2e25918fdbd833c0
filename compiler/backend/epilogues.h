/* A map of a product's results, such as a residual or an activation, is done while
 * they are still in the LRMs. Its flows then hide behind the MACs, and it needs no buffer.
 *
 * Such a contraction has the map's expression as its `result`, in which FREDUCED is what it would
 * have stored, and the map's other inputs after its own. A lookup of its results leaves it no
 * `result`, and the table as its one further input. */
#ifndef NPU_COMPILER_BACKEND_EPILOGUES_H
#define NPU_COMPILER_BACKEND_EPILOGUES_H

#include "compiler/backend/estimate.h"

/* Only within a region. The workload itself if no op gains. */
const npu_workload *npu_fuse_epilogues(npu_scope *scope, const npu_workload *work,
                                       const npu_costs *costs);

#endif
