/* The flow engine. It has the OCM only when nobody else wants it, later instructions included, so a
 * flow is timed as time passes and not when it issues. */
#ifndef NPU_SIM_TIMING_FLOW_ENGINE_H
#define NPU_SIM_TIMING_FLOW_ENGINE_H

#include "sim/timing/ledger.h"
#include "sim/timing/ocm_port.h"

typedef struct {
    npu_work work;
    int64_t delivered, complete;
    uint32_t region;
    bool is_fill;
} npu_queued_flow;

/* Flows are numbered from 0. They end, complete and are retired in that order. */
typedef struct {
    npu_queued_flow ring[NPU_FLOW_QUEUE];
    uint64_t issued, ended, retired;
    double time, cycles_left; /* how far it has come; the second is 0 between flows */
    int64_t started, last_complete, fills_complete;
    int64_t ocm_latency;
} npu_flow_engine;

static inline npu_queued_flow *npu_flow_at(npu_flow_engine *engine, uint64_t number)
{
    return &engine->ring[number % NPU_FLOW_QUEUE];
}

/* Goes on until `count` flows have ended, or until `limit`. All other use of the OCM until then
 * must be known. */
void npu_flows_advance(npu_flow_engine *engine, const npu_ocm_port *port, npu_ledger *ledger,
                       uint64_t count, double limit);

/* Of waiting for it: whether the banks take most of its time. */
static inline npu_cause npu_flow_cause(const npu_queued_flow *flow)
{
    return 4 * (uint64_t)flow->work.bus_cycles >= 3 * (uint64_t)flow->work.steps
               ? NPU_CAUSE_DATA_OCM
               : NPU_CAUSE_DATA_ARRAY;
}

#endif
