/* Cuts a core's work into bands until its tensors fit the OCM, or nothing more is gained. Bands are
 * chosen by estimate, so each result is placed to see what really spills. */
#ifndef NPU_COMPILER_BACKEND_FITTING_H
#define NPU_COMPILER_BACKEND_FITTING_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/placement.h"
#include "compiler/backend/recipe.h"

/* Changes the work and its placement together. `overlaps` is as for npu_band.
 */
void npu_fit_by_bands(npu_scope *scope, npu_workload *work, npu_placement *placement,
                      const npu_costs *costs, uint64_t spill_offset, npu_overlaps *overlaps);

#endif
