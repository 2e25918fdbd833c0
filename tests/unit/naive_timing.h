/* docs/timing.md read literally: it ticks every cycle and sends every request. It has no DRAM
 * device, and takes only types from the product. */
#ifndef NPU_TESTS_NAIVE_TIMING_H
#define NPU_TESTS_NAIVE_TIMING_H

#include "hw/event.h"
#include "hw/profile.h"

typedef struct {
    npu_event *events;
    size_t count;
} event_stream;

/* Takes a stream for each core. Adds each cycle to its core, region and cause, laid out as in
 * npu_profile, and returns the run's cycles. */
uint64_t naive_timing(npu_region_profile *regions, size_t region_count, const npu_hw *hw,
                      const event_stream *streams);

#endif
