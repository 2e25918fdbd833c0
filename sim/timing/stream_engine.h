/* A `mac` or `requant`: the stream engine fills the entries of the PEs' buffers, and the steps
 * empty them. All the entries of an instruction are taken to be alike. */
#ifndef NPU_SIM_TIMING_STREAM_ENGINE_H
#define NPU_SIM_TIMING_STREAM_ENGINE_H

#include "hw/event.h"
#include "sim/timing/ocm_port.h"

/* Zeroed, but for its latencies, it is idle. */
typedef struct {
    int64_t ocm_latency, multiply_latency, float_latency, requant_cycles;
    double entry_free[NPU_STREAM_ENTRIES];
    uint32_t next_entry;
    double accepts; /* when it can take another instruction */
    /* Of the latest instruction: its beats' stretch of time, and the share of it that they need. */
    npu_ocm_use fetching;
} npu_stream_engine;

typedef struct {
    int64_t issue, first_step;
    int64_t end;     /* the cycle after its last step */
    int64_t stalls;  /* cycles in which a step waited for an accumulator */
    int64_t settled; /* when the array is free */
} npu_stream_time;

static inline int64_t npu_stream_step_cycles(const npu_stream_engine *engine,
                                             const npu_event *event)
{
    return event->kind == NPU_EVENT_REQUANT ? engine->requant_cycles : 1;
}

/* Times an instruction that was delivered in that cycle, and could issue in `ready`. */
npu_stream_time npu_stream_run(npu_stream_engine *engine, npu_ocm_port *port,
                               const npu_event *event, int64_t delivered, int64_t ready);

/* After DMA has been given more of the OCM from `time` on. Returns by how many cycles that delays
 * the latest instruction. */
int64_t npu_stream_yield(npu_stream_engine *engine, npu_ocm_port *port, double time);

/* Whether another such instruction may follow its last step at once. */
static inline bool npu_is_plain_integer_mac(const npu_event *event)
{
    return event->kind == NPU_EVENT_MAC && !event->work.stream.chain &&
           !event->work.stream.scalings;
}

#endif
