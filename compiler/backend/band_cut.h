/* The ops of a run's bands. */
#ifndef NPU_COMPILER_BACKEND_BAND_CUT_H
#define NPU_COMPILER_BACKEND_BAND_CUT_H

#include "compiler/backend/band_run.h"

void npu_cut_run(const npu_bander *state, npu_workload *banded, const npu_band_run *ops);

#endif
