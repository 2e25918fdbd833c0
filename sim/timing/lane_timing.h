/* When lane instructions have the array. */
#ifndef NPU_SIM_TIMING_LANE_TIMING_H
#define NPU_SIM_TIMING_LANE_TIMING_H

#include "sim/timing/resources.h"

/* `ready` says when each of the PEs' registers has its value. */
static inline int64_t npu_lane_registers_ready(const int64_t *ready, const npu_event *event)
{
    enum { MASK = NPU_EVENT_REGISTERS - 1 };
    const uint8_t *named = event->lane_registers;
    int64_t cycle = npu_max(ready[event->predicate & MASK], ready[named[0] & MASK]);
    return npu_max(npu_max(cycle, ready[named[1] & MASK]),
                   npu_max(ready[named[2] & MASK], ready[named[3] & MASK]));
}

/* It issues as the first of them begins. */
typedef struct {
    int64_t start, end;
} npu_lane_steps;

/* For one that has the array from `earliest` on. Notes when its result is ready. */
static inline npu_lane_steps npu_schedule_lanes(const npu_core_timing *timing, int64_t *ready,
                                                const npu_event *event, int64_t earliest)
{
    uint8_t kind = event->kind;
    int64_t start = npu_max(earliest, npu_lane_registers_ready(ready, event));
    int64_t end = start + npu_max(1, event->work.steps) * timing->step_cycles[kind];
    if (kind == NPU_EVENT_LANE_LINK)
        end += event->work.link.float_levels * timing->latency[NPU_EVENT_FLOAT];
    ready[event->lane_registers[0] % NPU_EVENT_REGISTERS] =
        npu_max(end, start + timing->latency[kind]);
    ready[0] = 0;
    return (npu_lane_steps){start, end};
}

static inline npu_cause npu_lane_cause(const npu_event *event)
{
    return event->kind >= NPU_EVENT_LANE_MEMORY ? NPU_CAUSE_DATA_ARRAY : NPU_CAUSE_ALU;
}

/* The first `count` instructions of a passage have had their lines entered, and the last of those
 * can issue from `cycle` on. */
typedef struct {
    size_t count;
    int64_t cycle;
} npu_passage_fetch;

/* Times a passage's event as a whole. False if its instructions must be timed one by one, because
 * something holds one of them up or the timeline parts them. */
bool npu_time_passage(npu_core_timing *timing, const npu_event *event, npu_passage_fetch *fetched);

#endif
