/* One core's timing. It goes through events until it needs a time that others decide. */
#ifndef NPU_SIM_TIMING_CORE_TIMING_H
#define NPU_SIM_TIMING_CORE_TIMING_H

#include "sim/timing/resources.h"

/* For a zeroed one, whose ledger the caller sets up. False if the host has no room; it must be
 * freed even then. */
bool npu_core_timing_init(npu_core_timing *timing, const npu_hw *hw, npu_fabric *fabric,
                          size_t core);
void npu_core_timing_free(npu_core_timing *timing);

/* Has a new one begin in `cycle`, or a driver's time later, on a core whose earlier
 * transfers have all completed. */
void npu_core_timing_start_at(npu_core_timing *timing, int64_t cycle, bool by_driver);

/* Sets *done to how many events issued. If that is not all, the state says why, and the rest must
 * be offered again. */
npu_status npu_core_timing_run(npu_core_timing *timing, const npu_event *events, size_t count,
                               size_t *done, npu_error *err);

/* Lets its barrier issue in `cycle`. */
void npu_core_timing_release(npu_core_timing *timing, int64_t cycle);

#endif
