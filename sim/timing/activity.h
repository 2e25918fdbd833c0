/* What each event adds to the activity counters, besides its one instruction. */
#ifndef NPU_SIM_TIMING_ACTIVITY_H
#define NPU_SIM_TIMING_ACTIVITY_H

#include "hw/event.h"
#include "hw/profile.h"

enum { NPU_WORD_BYTES = 4 };

/* NPU_COUNTERS for a type that no MAC takes. */
static inline npu_counter npu_mac_counter(uint8_t dtype)
{
    switch (dtype) {
    case NPU_I8:
    case NPU_U8: return NPU_COUNT_MAC_INT8;
    case NPU_I16:
    case NPU_U16: return NPU_COUNT_MAC_INT16;
    case NPU_F16: return NPU_COUNT_MAC_FP16;
    case NPU_BF16: return NPU_COUNT_MAC_BF16;
    case NPU_F32: return NPU_COUNT_MAC_FP32;
    default: return NPU_COUNTERS;
    }
}

static inline void npu_add_activity(npu_activity *restrict sum, const npu_activity *restrict more)
{
#pragma GCC unroll 32
    for (int counter = 0; counter < NPU_COUNTERS; counter++)
        sum->count[counter] += more->count[counter];
}

/* An assignment would be a string instruction, which takes longer to start than this to end. */
static inline void npu_clear_activity(npu_activity *activity)
{
#pragma GCC unroll 32
    for (int counter = 0; counter < NPU_COUNTERS; counter++)
        activity->count[counter] = 0;
}

/* For a valid array instruction that takes `steps` cycles if nothing holds it up. */
static inline void npu_count_array(npu_activity *activity, const npu_event *event, int64_t steps)
{
    uint64_t *count = activity->count;
    uint64_t operations = event->work.operations;
    uint64_t pe_cycles = event->work.active_pes * (uint64_t)steps;
    uint64_t register_words = 3 * operations; /* two sources and a result */
    switch (event->kind) {
    case NPU_EVENT_LANE_INT: count[NPU_COUNT_LANE_INT] += operations; break;
    case NPU_EVENT_LANE_MULTIPLY: count[NPU_COUNT_LANE_MULTIPLY] += operations; break;
    case NPU_EVENT_LANE_FLOAT: count[NPU_COUNT_LANE_FLOAT] += operations; break;
    case NPU_EVENT_LANE_DIVIDE:
    case NPU_EVENT_LANE_SPECIAL: count[NPU_COUNT_LANE_SPECIAL] += operations; break;
    case NPU_EVENT_LANE_MEMORY: register_words = 2 * pe_cycles; break;
    case NPU_EVENT_LANE_LINK:
        count[NPU_COUNT_LINK_BYTES] += NPU_WORD_BYTES * operations;
        register_words = 2 * (uint64_t)event->work.active_pes;
        break;
    case NPU_EVENT_MAC:
        count[npu_mac_counter(event->dtype)] += operations;
        count[NPU_COUNT_LINK_BYTES] += event->work.lrm_bytes / (event->work.stream.repeats + 1u);
        if (event->work.stream.widens)
            count[NPU_COUNT_WIDENINGS] += 2 * (uint64_t)event->work.ocm_bytes;
        count[NPU_COUNT_SCALINGS] += (uint64_t)event->work.stream.scalings *
                                     event->work.stream.sums * event->work.active_pes;
        register_words = 2 * pe_cycles; /* each step reads and writes an accumulator */
        break;
    default: count[NPU_COUNT_REQUANTS] += operations; register_words = operations;
    }
    count[NPU_COUNT_PE_CYCLES] += pe_cycles;
    count[NPU_COUNT_REGISTER_BYTES] += NPU_WORD_BYTES * register_words;
    count[NPU_COUNT_LRM_BYTES] += event->work.lrm_bytes;
    count[NPU_COUNT_OCM_BYTES] += event->work.ocm_bytes;
}

#endif
