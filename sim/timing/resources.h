/* When each of a core's resources is free, and waiting for them. */
#ifndef NPU_SIM_TIMING_RESOURCES_H
#define NPU_SIM_TIMING_RESOURCES_H

#include "base/math.h"
#include "mem/fabric.h"
#include "mem/icache.h"
#include "sim/timing/issue.h"
#include "sim/timing/ledger.h"
#include "sim/timing/sites.h"

typedef enum {
    NPU_CORE_RUNNING,
    NPU_CORE_AWAITS_MEMORY, /* the end of a transfer that the fabric has not timed */
    NPU_CORE_AT_BARRIER,    /* since cycle `now` */
    NPU_CORE_RELEASED,      /* from its barrier */
} npu_core_state;

/* Flows complete in order. Those from `retired` on may not have completed yet. */
typedef struct {
    int64_t complete[NPU_FLOW_QUEUE];
    uint8_t cause[NPU_FLOW_QUEUE]; /* of waiting for each */
    uint64_t issued, retired;
} npu_flow_queue;

typedef struct {
    npu_dma_queue *queue;
    npu_dma_entry entries[NPU_DMA_QUEUE]; /* each is booked as it retires */
    uint64_t retired;
    int64_t idle_at; /* when the last to retire completed */
} npu_dma_engine;

/* Each resource knows the first cycle in which it is free. */
typedef struct {
    int64_t now; /* the next instruction issues no earlier */
    int64_t array_free, bus_free, flow_engine_free;
    npu_core_state state;
    bool exited, has_dram;
    npu_icache icache;
    npu_ledger ledger;
    int64_t register_ready[NPU_EVENT_REGISTERS];
    int64_t latency[NPU_EVENT_REQUANT + 1]; /* of a scalar result, or of each step of the array */
    int64_t branch_penalty, flow_latency;
    npu_flow_queue flows;
    npu_fabric *fabric;
    npu_dma_engine loads, stores;
    npu_issue_observer observer;
    /* For the observer: the last issue + 1, `now` as that left it, and the end of the last miss. */
    int64_t after_issue, fetched, miss_end;
    /* In a launch, when each PE register has its value from constant and from local memory. */
    int64_t constant_ready[NPU_EVENT_REGISTERS], local_ready[NPU_EVENT_REGISTERS];
    int64_t registers_loaded; /* the latest of those */
    const char *wave_stall;   /* for the observer: the last thing that a wave waited for, or NULL */
    npu_sites sites;
} npu_core_timing;

static inline void wait_until(npu_core_timing *timing, int64_t cycle, npu_cause cause)
{
    timing->now = npu_max(timing->now, cycle);
    npu_charge(&timing->ledger, cycle, cause);
}

/* The array's cycles already have their causes. */
static inline void wait_for_array(npu_core_timing *timing)
{
    timing->now = npu_max(timing->now, timing->array_free);
}

/* Each cycle of the wait is blamed on the oldest flow that has not completed. */
static inline void wait_for_flows(npu_core_timing *timing, uint64_t outstanding)
{
    npu_flow_queue *flows = &timing->flows;
    for (; flows->issued - flows->retired > outstanding; flows->retired++) {
        size_t place = flows->retired % NPU_FLOW_QUEUE;
        wait_until(timing, flows->complete[place], (npu_cause)flows->cause[place]);
    }
}

static inline void fetch(npu_core_timing *timing, uint32_t pc)
{
    uint32_t line = pc / NPU_ICACHE_LINE_BYTES;
    if (line != timing->icache.line)
        timing->now = npu_max(timing->now, npu_icache_enter(&timing->icache, line, timing->now));
}

/* Waits for all its work to end. False if it awaits memory. */
bool npu_core_timing_drain(npu_core_timing *timing);

/* These return false, or leave the state other than running, if the core must await memory. Like
 * every wait, they may be repeated. */
bool npu_wait_for_dma(npu_core_timing *timing, npu_dma_engine *engine, uint64_t outstanding);
npu_status npu_queue_transfer(npu_core_timing *timing, const npu_dma_extent *extent, bool store,
                              npu_error *err);

npu_status npu_check_timed_region(const npu_core_timing *timing, uint32_t region, npu_error *err);

#endif
