/* Makes one op of a reduction and of those after it that work on the same rows; see stages.h.
 * Results keep their bits. */
#ifndef NPU_COMPILER_BACKEND_ROW_CHAINS_H
#define NPU_COMPILER_BACKEND_ROW_CHAINS_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/placement.h"

/* Only within a region, and where it is estimated to be faster. False if no op gains. Otherwise the
 * buffers must be placed again. */
bool npu_chain_rows(npu_scope *scope, npu_workload *work, const npu_placement *placement,
                    const npu_costs *costs);

#endif
