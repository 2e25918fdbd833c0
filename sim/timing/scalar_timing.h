/* Times the instructions that concern the control core alone. */
#ifndef NPU_SIM_TIMING_SCALAR_TIMING_H
#define NPU_SIM_TIMING_SCALAR_TIMING_H

#include "sim/timing/resources.h"

static inline void wait_for_registers(npu_core_timing *timing, const npu_event *event)
{
    wait_until(timing, npu_max(timing->now, registers_ready(timing, event)), NPU_CAUSE_STALL);
}

/* Spends the current cycle on the instruction, whose result can be used from cycle `ready`. */
static inline void issue(npu_core_timing *timing, const npu_event *event, int64_t ready)
{
    timing->register_ready[event->writes] = ready;
    timing->register_ready[0] = 0;
    timing->issued = timing->now;
    npu_book_count(&timing->ledger, timing->now, NPU_COUNT_INSTRUCTIONS, 1);
    npu_charge(&timing->ledger, ++timing->now, NPU_CAUSE_SCALAR);
}

static inline void time_scalar(npu_core_timing *timing, const npu_event *event, npu_event_kind kind)
{
    if (kind == NPU_EVENT_OCM_ACCESS)
        npu_book_count(&timing->ledger, timing->now, NPU_COUNT_OCM_BYTES, NPU_WORD_BYTES);
    issue(timing, event, timing->now + timing->latency[kind]);
    if (kind == NPU_EVENT_JUMP)
        timing->now += timing->branch_penalty;
}

/* Times the plain scalar events from `event` on, for as long as they stay in one bin. Their cycles
 * are booked at once. Returns the first that it leaves. */
const npu_event *npu_time_scalars(npu_core_timing *timing, const npu_event *event,
                                  const npu_event *end);

/* Times the scalar runs from `event` on, and returns the first event that is none. It tells the
 * observer nothing. */
const npu_event *npu_time_scalar_runs(npu_core_timing *timing, const npu_event *event,
                                      const npu_event *end);

#endif
