#include "sim/timing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/math.h"
#include "mem/channel.h"
#include "mem/requests.h"
#include "sim/ledger.h"

enum { QUEUE_PLACES = NPU_DMA_QUEUE };

_Static_assert(NPU_FLOW_QUEUE <= (int)QUEUE_PLACES, "the ring must hold either queue");

/* Transfers that complete in order. Those from `retired` on may not have completed yet. */
typedef struct {
    int64_t complete[QUEUE_PLACES];
    uint8_t cause[QUEUE_PLACES]; /* of waiting for each */
    uint64_t issued, retired;
} transfer_queue;

typedef struct {
    transfer_queue queue;
    npu_channel channel;
    int64_t idle_at;
} dma_engine;

/* Each resource knows the first cycle in which it is free. */
struct npu_timing {
    int64_t now; /* the next instruction issues no earlier */
    int64_t array_free, bus_free, flow_engine_free;
    npu_ledger ledger;
    int64_t register_ready[NPU_EVENT_REGISTERS];
    int64_t latency[NPU_EVENT_REQUANT + 1]; /* of a scalar result, or of each step of the array */
    int64_t branch_penalty, flow_latency;
    transfer_queue flows;
    dma_engine loads, stores;
};

static void set_latencies(npu_timing *timing, const npu_latencies *latencies)
{
    for (size_t kind = 0; kind < NPU_COUNT(timing->latency); kind++)
        timing->latency[kind] = 1;
    timing->latency[NPU_EVENT_MULTIPLY] = latencies->multiply_latency;
    timing->latency[NPU_EVENT_DIVIDE] = latencies->divide_latency;
    timing->latency[NPU_EVENT_FLOAT] = latencies->float_latency;
    timing->latency[NPU_EVENT_MEMORY] = latencies->load_latency;
    timing->latency[NPU_EVENT_OCM_ACCESS] = latencies->ocm_latency;
    timing->latency[NPU_EVENT_LANE_DIVIDE] = latencies->pe_divide_cycles;
    timing->latency[NPU_EVENT_LANE_SPECIAL] = latencies->pe_special_cycles;
    timing->branch_penalty = latencies->branch_penalty;
    timing->flow_latency = latencies->ocm_latency;
    timing->now = latencies->pipeline_stages - 1;
}

npu_status npu_timing_create(npu_timing **out, const npu_hw *hw, size_t region_count, bool timeline,
                             npu_error *err)
{
    *out = NULL;
    NPU_TRY(npu_hw_validate(hw, err));
    if (hw->structure.num_cores != 1)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "num_cores is %" PRId64 "; the timing model has 1 core",
                        hw->structure.num_cores);
    npu_timing *timing = calloc(1, sizeof *timing);
    if (!timing || !npu_ledger_init(&timing->ledger, region_count ? region_count : 1, timeline) ||
        !npu_channel_init(&timing->loads.channel, hw, hw->ext_rd_gbps) ||
        !npu_channel_init(&timing->stores.channel, hw, hw->ext_wr_gbps)) {
        npu_timing_free(timing);
        return npu_fail_memory(err);
    }
    set_latencies(timing, &hw->latencies);
    *out = timing;
    return NPU_OK;
}

void npu_timing_free(npu_timing *timing)
{
    if (!timing)
        return;
    npu_ledger_free(&timing->ledger);
    npu_channel_free(&timing->loads.channel);
    npu_channel_free(&timing->stores.channel);
    free(timing);
}

static inline void wait_until(npu_timing *timing, int64_t cycle, npu_cause cause)
{
    timing->now = npu_max(timing->now, cycle);
    npu_charge(&timing->ledger, cycle, cause);
}

/* The array's cycles already have their causes. */
static void wait_for_array(npu_timing *timing)
{
    timing->now = npu_max(timing->now, timing->array_free);
}

/* Each cycle of the wait is blamed on the oldest transfer that has not completed. */
static void wait_for_queue(npu_timing *timing, transfer_queue *queue, uint64_t outstanding)
{
    for (; queue->issued - queue->retired > outstanding; queue->retired++) {
        size_t place = queue->retired % QUEUE_PLACES;
        wait_until(timing, queue->complete[place], (npu_cause)queue->cause[place]);
    }
}

static void wait_for_all(npu_timing *timing)
{
    wait_for_array(timing);
    wait_for_queue(timing, &timing->flows, 0);
    wait_for_queue(timing, &timing->loads.queue, 0);
    wait_for_queue(timing, &timing->stores.queue, 0);
}

static void enqueue(transfer_queue *queue, int64_t complete, npu_cause cause)
{
    size_t place = queue->issued++ % QUEUE_PLACES;
    queue->complete[place] = complete;
    queue->cause[place] = (uint8_t)cause;
}

static inline void wait_for_registers(npu_timing *timing, const npu_event *event)
{
    const int64_t *ready = timing->register_ready;
    int64_t cycle = npu_max(timing->now, ready[event->writes]);
    cycle = npu_max(cycle, npu_max(ready[event->reads[0]], ready[event->reads[1]]));
    cycle = npu_max(cycle, npu_max(ready[event->reads[2]], ready[event->reads[3]]));
    wait_until(timing, cycle, NPU_CAUSE_STALL);
}

/* Spends the current cycle on the instruction, whose result can be used from cycle `ready`. */
static inline void issue(npu_timing *timing, const npu_event *event, int64_t ready)
{
    timing->register_ready[event->writes] = ready;
    timing->register_ready[0] = 0;
    npu_book_count(&timing->ledger, timing->now, NPU_COUNT_INSTRUCTIONS, 1);
    npu_charge(&timing->ledger, ++timing->now, NPU_CAUSE_SCALAR);
}

static inline void time_scalar(npu_timing *timing, const npu_event *event)
{
    if (event->kind == NPU_EVENT_OCM_ACCESS)
        npu_book_count(&timing->ledger, timing->now, NPU_COUNT_OCM_BYTES, NPU_WORD_BYTES);
    issue(timing, event, timing->now + timing->latency[event->kind]);
    if (event->kind == NPU_EVENT_JUMP)
        timing->now += timing->branch_penalty;
}

/* Returns the start of work that is otherwise ready in cycle `ready`. */
static int64_t claim_bus(npu_timing *timing, int64_t ready, uint32_t bus_cycles)
{
    if (!bus_cycles)
        return ready;
    int64_t start = npu_max(ready, timing->bus_free);
    timing->bus_free = start + bus_cycles;
    return start;
}

static npu_status fail_too_long(npu_error *err)
{
    return npu_fail(err, NPU_ERR_UNSUPPORTED,
                    "the run takes more than %" PRId64 " cycles, the most that can be timed",
                    NPU_MAX_CYCLES);
}

static npu_cause array_cause(uint8_t kind)
{
    if (kind == NPU_EVENT_LANE_MEMORY || kind == NPU_EVENT_LANE_LINK)
        return NPU_CAUSE_DATA_ARRAY;
    return kind == NPU_EVENT_MAC ? NPU_CAUSE_MAC : NPU_CAUSE_ALU;
}

static npu_status time_array(npu_timing *timing, const npu_event *event, npu_error *err)
{
    if (event->kind == NPU_EVENT_MAC && npu_mac_counter(event->dtype) == NPU_COUNTERS)
        return npu_fail(err, NPU_ERR_INVALID, "no MAC takes element type %u", event->dtype);
    wait_for_array(timing);
    int64_t steps = npu_max(1, event->work.steps) * timing->latency[event->kind];
    int64_t start = claim_bus(timing, timing->now, event->work.bus_cycles);
    int64_t end = start + npu_max(steps, event->work.bus_cycles);
    if (end > NPU_MAX_CYCLES)
        return fail_too_long(err);
    timing->array_free = end;
    npu_charge(&timing->ledger, start, NPU_CAUSE_DATA_OCM);
    npu_charge(&timing->ledger, start + steps, array_cause(event->kind));
    npu_charge(&timing->ledger, end, NPU_CAUSE_DATA_OCM);
    npu_book_array(&timing->ledger, start, end, event, steps);
    issue(timing, event, end);
    return NPU_OK;
}

static npu_status time_flow(npu_timing *timing, const npu_event *event, npu_error *err)
{
    const npu_work *work = &event->work;
    wait_for_queue(timing, &timing->flows, NPU_FLOW_QUEUE - 1);
    int64_t start =
        claim_bus(timing, npu_max(timing->now, timing->flow_engine_free), work->bus_cycles);
    int64_t steps = npu_max(1, work->steps);
    int64_t end = start + npu_max(steps, work->bus_cycles);
    if (end > NPU_MAX_CYCLES)
        return fail_too_long(err);
    timing->flow_engine_free = end;
    enqueue(&timing->flows, end + timing->flow_latency,
            steps > work->bus_cycles ? NPU_CAUSE_DATA_ARRAY : NPU_CAUSE_DATA_OCM);
    npu_book_flow(&timing->ledger, start, end, work);
    issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static npu_status check_region(const npu_timing *timing, uint32_t region, npu_error *err)
{
    if (region < timing->ledger.region_count)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_INVALID,
                    "there is no region %" PRIu32 "; the program has regions 0 to %zu", region,
                    timing->ledger.region_count - 1);
}

static npu_status time_dma(npu_timing *timing, const npu_event *event, npu_error *err)
{
    npu_dma_entry entry = {.store = event->kind == NPU_EVENT_DMA_STORE,
                           .region = event->dma.region};
    NPU_TRY(check_region(timing, entry.region, err));
    if (!npu_transfer_bytes(&event->dma, &entry.bytes))
        return npu_fail(err, NPU_ERR_INVALID, "a transfer has more than 2^%d bytes",
                        NPU_TRANSFER_MAX_BITS);
    dma_engine *engine = entry.store ? &timing->stores : &timing->loads;
    wait_for_queue(timing, &engine->queue, NPU_DMA_QUEUE - 1);
    npu_transfer_time time;
    if (!npu_channel_transfer(&engine->channel, timing->now, &event->dma, &time))
        return fail_too_long(err);
    entry.start = npu_max(timing->now, engine->idle_at);
    entry.first_data = time.first_data;
    entry.end = engine->idle_at = npu_max(engine->idle_at, time.complete);
    enqueue(&engine->queue, entry.end, NPU_CAUSE_DATA_EXTERNAL);
    npu_book_dma(&timing->ledger, &entry);
    issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static npu_status time_wait(npu_timing *timing, const npu_event *event, npu_error *err)
{
    switch (event->kind) {
    case NPU_EVENT_WAIT_ARRAY: wait_for_array(timing); break;
    case NPU_EVENT_WAIT_FLOW: wait_for_queue(timing, &timing->flows, event->value); break;
    case NPU_EVENT_WAIT_LOAD: wait_for_queue(timing, &timing->loads.queue, event->value); break;
    case NPU_EVENT_WAIT_STORE: wait_for_queue(timing, &timing->stores.queue, event->value); break;
    case NPU_EVENT_BARRIER:
        wait_for_all(timing);
        npu_charge(&timing->ledger, timing->now + 1, NPU_CAUSE_SYNC);
        break;
    case NPU_EVENT_REGION:
        NPU_TRY(check_region(timing, event->value, err));
        wait_for_array(timing);
        npu_ledger_enter(&timing->ledger, event->value);
        break;
    default: return npu_fail(err, NPU_ERR_INVALID, "there is no event kind %u", event->kind);
    }
    issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static inline npu_status time_event(npu_timing *timing, const npu_event *event, npu_error *err)
{
    if (!npu_event_registers_exist(event))
        return npu_fail(err, NPU_ERR_INVALID, "a register's number is above %d",
                        NPU_EVENT_REGISTERS - 1);
    wait_for_registers(timing, event);
    if (event->kind <= NPU_EVENT_JUMP) {
        time_scalar(timing, event);
        return NPU_OK;
    }
    if (event->kind <= NPU_EVENT_REQUANT)
        return time_array(timing, event, err);
    if (event->kind <= NPU_EVENT_DRAIN)
        return time_flow(timing, event, err);
    if (event->kind <= NPU_EVENT_DMA_STORE)
        return time_dma(timing, event, err);
    return time_wait(timing, event, err);
}

static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    for (const npu_event *event = events; event < events + count; event++)
        if (time_event(user, event, err) != NPU_OK)
            return npu_error_context(err, "the instruction at 0x%08" PRIx32, event->pc);
    return NPU_OK;
}

npu_event_sink npu_timing_sink(npu_timing *timing)
{
    return (npu_event_sink){consume, timing};
}

npu_status npu_timing_finish(npu_timing *timing, npu_profile *profile, npu_arena *arena,
                             npu_error *err)
{
    wait_for_all(timing);
    return npu_ledger_close(&timing->ledger, profile, arena) ? NPU_OK : npu_fail_memory(err);
}
