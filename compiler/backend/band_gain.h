/* What a run gains by its bands, by estimate. */
#ifndef NPU_COMPILER_BACKEND_BAND_GAIN_H
#define NPU_COMPILER_BACKEND_BAND_GAIN_H

#include "compiler/backend/band_run.h"

/* Gives the run the fewest bands that fit, or a few more if those fill the array's lanes better.
 * Returns the cycles that it saves. */
double npu_run_gain(const npu_bander *state, npu_band_run *ops);

#endif
