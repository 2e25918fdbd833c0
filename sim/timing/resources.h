/* When each of a core's resources is free, and waiting for them. */
#ifndef NPU_SIM_TIMING_RESOURCES_H
#define NPU_SIM_TIMING_RESOURCES_H

#include "base/id_map.h"
#include "base/math.h"
#include "mem/icache.h"
#include "sim/timing/dma_engine.h"
#include "sim/timing/flow_engine.h"
#include "sim/timing/issue.h"
#include "sim/timing/sites.h"
#include "sim/timing/stream_engine.h"

typedef enum {
    NPU_CORE_RUNNING,
    NPU_CORE_AWAITS_MEMORY, /* the end of a transfer that the fabric has not timed */
    NPU_CORE_AT_BARRIER,    /* since cycle `now` */
    NPU_CORE_RELEASED,      /* from its barrier */
} npu_core_state;

typedef struct {
    npu_icache cache;
    int64_t delivered;                  /* the latest instruction */
    int64_t left[NPU_DESCRIPTOR_QUEUE]; /* the queue, by their delivery: the latest ones */
    uint32_t count;
} npu_descriptor_unit;

typedef struct npu_known_run npu_known_run;

/* Each resource knows the first cycle in which it is free. */
typedef struct {
    int64_t now; /* the next instruction issues no earlier */
    int64_t array_free;
    int64_t next_mac; /* when a plain integer `mac` may follow the array's latest instruction */
    npu_core_state state;
    bool exited, has_dram;
    npu_icache icache;
    npu_ledger ledger;
    int64_t register_ready[NPU_EVENT_REGISTERS], lane_register_ready[NPU_EVENT_REGISTERS];
    /* Of a result; and for how long each step holds the array. */
    int64_t latency[NPU_EVENT_LANE_LINK + 1], step_cycles[NPU_EVENT_LANE_LINK + 1];
    int64_t branch_penalty, ocm_latency, driver_cycles, dispatch_cycles;
    npu_descriptor_unit descriptors;
    npu_stream_engine stream;
    npu_flow_engine flows;
    npu_fabric *fabric;
    npu_dma_engine loads, stores;
    npu_ocm_port port;
    npu_issue_observer observer;
    /* For the observer: the latest issue; the one before + 1, and `now` as that left it; and the
     * end of the last miss. */
    int64_t issued, after_issue, fetched, miss_end;
    /* In a launch, when each PE register has its value from local memory, and the latest of those.
     */
    int64_t local_ready[NPU_EVENT_REGISTERS], registers_loaded;
    const char *wave_stall; /* for the observer: the last thing that a wave waited for, or NULL */
    npu_sites sites;
    npu_id_map passages;       /* how each goes, by its hash */
    npu_known_run *known_runs; /* NULL until the first scalar run */
} npu_core_timing;

static inline void wait_until(npu_core_timing *timing, int64_t cycle, npu_cause cause)
{
    timing->now = npu_max(timing->now, cycle);
    npu_charge(&timing->ledger, cycle, cause);
}

static inline int64_t registers_ready(const npu_core_timing *timing, const npu_event *event)
{
    const int64_t *ready = timing->register_ready;
    int64_t cycle =
        npu_max(ready[event->writes], npu_max(ready[event->reads[0]], ready[event->reads[1]]));
    return npu_max(cycle, npu_max(ready[event->reads[2]], ready[event->reads[3]]));
}

/* Its steps already have their causes, and what is left is the latency of the last. */
static inline void wait_for_array(npu_core_timing *timing)
{
    wait_until(timing, timing->array_free, NPU_CAUSE_STALL);
}

/* Each cycle of the wait is blamed on the oldest flow that has not completed. */
void npu_wait_for_flows(npu_core_timing *timing, uint64_t outstanding);

/* Times the flows up to `now`, which must precede giving the OCM to another client. */
void npu_catch_up(npu_core_timing *timing);

int64_t npu_fetch_code(npu_core_timing *timing, uint32_t line, int64_t cycle);

/* Whether neither cache would ask for anything as these lines are entered, and no fetch wait. */
static inline bool npu_has_code(const npu_core_timing *timing, uint32_t first, uint32_t last)
{
    return npu_icache_is_idle(&timing->icache) && npu_icache_is_idle(&timing->descriptors.cache) &&
           npu_icache_has_lines(&timing->icache, first, last);
}

/* Enters a line of code in `cycle`, and returns when its first instruction can issue. */
static inline int64_t npu_enter_code(npu_core_timing *timing, uint32_t line, int64_t cycle)
{
    if (!npu_has_code(timing, line, line))
        return npu_fetch_code(timing, line, cycle);
    npu_icache_move(&timing->icache, line);
    return cycle;
}

static inline void fetch(npu_core_timing *timing, uint32_t pc)
{
    uint32_t line = pc / NPU_ICACHE_LINE_BYTES;
    if (line != timing->icache.line)
        timing->now = npu_enter_code(timing, line, timing->now);
}

/* Waits for a place in the descriptor unit's queue, joins it, and returns the cycle of delivery. */
int64_t npu_decode_descriptor(npu_core_timing *timing, const npu_event *event);

/* Waits for all its work to end. False if it awaits memory. */
bool npu_core_timing_drain(npu_core_timing *timing);

/* These return false, or leave the state other than running, if the core must await memory. Like
 * every wait, they may be repeated. */
bool npu_wait_for_dma(npu_core_timing *timing, npu_dma_engine *engine, uint64_t outstanding);
npu_status npu_queue_transfer(npu_core_timing *timing, const npu_event *event, npu_error *err);

npu_status npu_check_timed_region(const npu_core_timing *timing, uint32_t region, npu_error *err);

#endif
