/* The timing of a launch's waves, by the rules of docs/timing.md. */
#ifndef NPU_SIM_TIMING_LAUNCH_TIMING_H
#define NPU_SIM_TIMING_LAUNCH_TIMING_H

#include "sim/timing/resources.h"

/* The events after NPU_EVENT_LAUNCH. */
npu_status npu_time_launched(npu_core_timing *timing, const npu_event *event, npu_error *err);

/* Times a wave's computations from `event` on, as the above would, for as long as they are alike,
 * stay in one bin and wait for nothing. They are booked at once. Returns the first that it leaves.
 */
const npu_event *npu_time_computations(npu_core_timing *timing, const npu_event *event,
                                       const npu_event *end);

#endif
