/* Steps that the timing of the control core's instructions and that of a launch share. */
#ifndef NPU_SIM_TIMING_CORE_WAITS_H
#define NPU_SIM_TIMING_CORE_WAITS_H

#include "base/math.h"
#include "sim/timing/core_timing.h"

static inline void wait_until(npu_core_timing *timing, int64_t cycle, npu_cause cause)
{
    timing->now = npu_max(timing->now, cycle);
    npu_charge(&timing->ledger, cycle, cause);
}

static inline void fetch(npu_core_timing *timing, uint32_t pc)
{
    uint32_t line = pc / NPU_ICACHE_LINE_BYTES;
    if (line != timing->icache.line)
        timing->now = npu_max(timing->now, npu_icache_enter(&timing->icache, line, timing->now));
}

/* These return false, or leave the state other than running, if the core must await memory. Like
 * every wait, they may be repeated. */
bool npu_wait_for_dma(npu_core_timing *timing, npu_dma_engine *engine, uint64_t outstanding);
npu_status npu_queue_transfer(npu_core_timing *timing, const npu_dma_extent *extent, bool store,
                              npu_error *err);

/* The events after NPU_EVENT_LAUNCH. */
npu_status npu_time_launched(npu_core_timing *timing, const npu_event *event, npu_error *err);

/* Times a wave's computations from `event` on, as the above would, for as long as they are alike,
 * stay in one bin and wait for nothing. They are booked at once. Returns the first that it leaves.
 */
const npu_event *npu_time_computations(npu_core_timing *timing, const npu_event *event,
                                       const npu_event *end);

#endif
