/* docs/timing.md read literally: it ticks every cycle and sends every request. It takes only types
 * from the product. */
#ifndef NPU_TESTS_NAIVE_TIMING_H
#define NPU_TESTS_NAIVE_TIMING_H

#include "base/event.h"
#include "base/profile.h"

/* Adds each cycle to its region and cause, and returns the run's cycles. */
uint64_t naive_timing(npu_region_profile *regions, const npu_hw *hw, const npu_event *events,
                      size_t count);

#endif
