/* Tiling across layers. Where tensors would spill, a run of ops is done a band of rows at a time,
 * so that what passes between them stays in the OCM. Rows that two bands need are computed twice.
 * A run that waits for an input is cut likewise, to work on one band while the next arrives,
 * and so is one that waits for an output to leave. */
#ifndef NPU_COMPILER_BACKEND_BANDING_H
#define NPU_COMPILER_BACKEND_BANDING_H

#include "compiler/backend/band_run.h"
#include "compiler/backend/recipe.h"

/* `placement` is the workload's. Returns false, and leaves `banded` alone, if no run gains. It
 * decides `overlaps` where they are open and there is a wait; with NULL it hides none. */
bool npu_band(npu_scope *scope, npu_workload *banded, const npu_workload *work,
              const npu_placement *placement, const npu_costs *costs, npu_band_limits limits,
              npu_overlaps *overlaps);

#endif
