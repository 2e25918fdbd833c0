/* Tiling across layers. Where tensors would spill, a run of ops is done a band of rows at a time,
 * so that what passes between them stays in the OCM. Rows that two bands need are computed twice.
 * A run that waits for an input is cut likewise, to work on one band while the next arrives. */
#ifndef NPU_COMPILER_BACKEND_BANDING_H
#define NPU_COMPILER_BACKEND_BANDING_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/placement.h"

/* `placement` is the workload's, and `room` the OCM that temporaries may take. Returns false, and
 * leaves `banded` alone, if no run gains. A run that hides a wait has at most `overlap` ops, and
 * with `only_waits` there is no other. */
bool npu_band(npu_scope *scope, npu_workload *banded, const npu_workload *work,
              const npu_placement *placement, const npu_costs *costs, int64_t room, int overlap,
              bool only_waits);

#endif
