#include "sim/timing/core_timing.h"

#include <inttypes.h>

#include "base/math.h"
#include "mem/requests.h"
#include "sim/timing/launch_timing.h"

static void set_latencies(npu_core_timing *timing, const npu_latencies *latencies)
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
    timing->fetched = timing->now = latencies->pipeline_stages - 1;
}

bool npu_core_timing_init(npu_core_timing *timing, const npu_hw *hw, npu_fabric *fabric,
                          size_t core)
{
    set_latencies(timing, &hw->latencies);
    timing->fabric = fabric;
    timing->loads.queue = npu_fabric_queue(fabric, core, false);
    timing->stores.queue = npu_fabric_queue(fabric, core, true);
    timing->has_dram = npu_hw_has_dram(hw);
    return npu_icache_init(&timing->icache, hw);
}

void npu_core_timing_start_at(npu_core_timing *timing, int64_t cycle)
{
    timing->fetched = timing->now += cycle;
    timing->ledger.charged = timing->ledger.region_start = cycle;
    timing->loads.retired = timing->loads.queue->issued;
    timing->stores.retired = timing->stores.queue->issued;
}

void npu_core_timing_free(npu_core_timing *timing)
{
    npu_icache_free(&timing->icache);
    npu_ledger_free(&timing->ledger);
    npu_sites_free(&timing->sites);
}

static bool wait_for_cores(npu_core_timing *timing)
{
    if (timing->state == NPU_CORE_RELEASED) {
        timing->state = NPU_CORE_RUNNING;
        npu_charge(&timing->ledger, timing->now + 1, NPU_CAUSE_SYNC);
        return true;
    }
    wait_for_array(timing);
    wait_for_flows(timing, 0);
    if (npu_wait_for_dma(timing, &timing->stores, 0))
        timing->state = NPU_CORE_AT_BARRIER;
    return false;
}

void npu_core_timing_release(npu_core_timing *timing, int64_t cycle)
{
    wait_until(timing, cycle, NPU_CAUSE_SYNC);
    timing->state = NPU_CORE_RELEASED;
}

static inline int64_t registers_ready(const npu_core_timing *timing, const npu_event *event)
{
    const int64_t *ready = timing->register_ready;
    int64_t cycle =
        npu_max(ready[event->writes], npu_max(ready[event->reads[0]], ready[event->reads[1]]));
    return npu_max(cycle, npu_max(ready[event->reads[2]], ready[event->reads[3]]));
}

static inline void wait_for_registers(npu_core_timing *timing, const npu_event *event)
{
    wait_until(timing, npu_max(timing->now, registers_ready(timing, event)), NPU_CAUSE_STALL);
}

/* Spends the current cycle on the instruction, whose result can be used from cycle `ready`. */
static inline void issue(npu_core_timing *timing, const npu_event *event, int64_t ready)
{
    timing->register_ready[event->writes] = ready;
    timing->register_ready[0] = 0;
    npu_book_count(&timing->ledger, timing->now, NPU_COUNT_INSTRUCTIONS, 1);
    npu_charge(&timing->ledger, ++timing->now, NPU_CAUSE_SCALAR);
}

static inline void time_scalar(npu_core_timing *timing, const npu_event *event)
{
    if (event->kind == NPU_EVENT_OCM_ACCESS)
        npu_book_count(&timing->ledger, timing->now, NPU_COUNT_OCM_BYTES, NPU_WORD_BYTES);
    issue(timing, event, timing->now + timing->latency[event->kind]);
    if (event->kind == NPU_EVENT_JUMP)
        timing->now += timing->branch_penalty;
}

/* Returns the start of work that is otherwise ready in cycle `ready`. */
static int64_t claim_bus(npu_core_timing *timing, int64_t ready, uint32_t bus_cycles)
{
    if (!bus_cycles)
        return ready;
    int64_t start = npu_max(ready, timing->bus_free);
    timing->bus_free = start + bus_cycles;
    return start;
}

static npu_cause array_cause(uint8_t kind)
{
    if (kind == NPU_EVENT_LANE_MEMORY || kind == NPU_EVENT_LANE_LINK)
        return NPU_CAUSE_DATA_ARRAY;
    return kind == NPU_EVENT_MAC ? NPU_CAUSE_MAC : NPU_CAUSE_ALU;
}

static npu_status time_array(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    if (event->kind == NPU_EVENT_MAC && npu_mac_counter(event->dtype) == NPU_COUNTERS)
        return npu_fail(err, NPU_ERR_INVALID, "no MAC takes element type %u", event->dtype);
    wait_for_array(timing);
    int64_t steps = npu_max(1, event->work.steps) * timing->latency[event->kind];
    int64_t start = claim_bus(timing, timing->now, event->work.bus_cycles);
    int64_t end = start + npu_max(steps, event->work.bus_cycles);
    if (end > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    timing->array_free = end;
    npu_charge(&timing->ledger, start, NPU_CAUSE_DATA_OCM);
    npu_charge(&timing->ledger, start + steps, array_cause(event->kind));
    npu_charge(&timing->ledger, end, NPU_CAUSE_DATA_OCM);
    npu_book_array(&timing->ledger, start, end, event, steps);
    issue(timing, event, end);
    return NPU_OK;
}

static npu_status time_flow(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    const npu_work *work = &event->work;
    wait_for_flows(timing, NPU_FLOW_QUEUE - 1);
    int64_t start =
        claim_bus(timing, npu_max(timing->now, timing->flow_engine_free), work->bus_cycles);
    int64_t steps = npu_max(1, work->steps);
    int64_t end = start + npu_max(steps, work->bus_cycles);
    if (end > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    timing->flow_engine_free = end;
    size_t place = timing->flows.issued++ % NPU_FLOW_QUEUE;
    timing->flows.complete[place] = end + timing->flow_latency;
    timing->flows.cause[place] =
        steps > work->bus_cycles ? NPU_CAUSE_DATA_ARRAY : NPU_CAUSE_DATA_OCM;
    npu_book_flow(&timing->ledger, start, end, work);
    issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static npu_status time_dma(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    NPU_TRY(npu_queue_transfer(timing, &event->dma, event->kind == NPU_EVENT_DMA_STORE, err));
    if (timing->state == NPU_CORE_RUNNING)
        issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static npu_status time_wait(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    bool over = true;
    switch (event->kind) {
    case NPU_EVENT_WAIT_ARRAY: wait_for_array(timing); break;
    case NPU_EVENT_WAIT_FLOW: wait_for_flows(timing, event->value); break;
    case NPU_EVENT_WAIT_LOAD: over = npu_wait_for_dma(timing, &timing->loads, event->value); break;
    case NPU_EVENT_WAIT_STORE:
        over = npu_wait_for_dma(timing, &timing->stores, event->value);
        break;
    case NPU_EVENT_BARRIER: over = wait_for_cores(timing); break;
    case NPU_EVENT_REGION:
        NPU_TRY(npu_check_timed_region(timing, event->value, err));
        wait_for_array(timing);
        npu_ledger_enter(&timing->ledger, event->value);
        break;
    case NPU_EVENT_LAUNCH:
        over = npu_core_timing_drain(timing);
        timing->array_free = timing->now + over;
        break;
    case NPU_EVENT_EXIT: timing->exited = true; break;
    default: return npu_fail(err, NPU_ERR_INVALID, "there is no event kind %u", event->kind);
    }
    if (over)
        issue(timing, event, timing->now + 1);
    return NPU_OK;
}

static bool is_launched(const npu_event *event)
{
    return event->kind > NPU_EVENT_LAUNCH && event->kind <= NPU_EVENT_LAUNCH_END;
}

static inline npu_status time_event(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    if (!npu_event_registers_exist(event))
        return npu_fail(err, NPU_ERR_INVALID, "a register's number is above %d",
                        NPU_EVENT_REGISTERS - 1);
    if (is_launched(event))
        return npu_time_launched(timing, event, err);
    fetch(timing, event->pc);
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

static const char *awaited_unit(uint8_t kind)
{
    switch (kind) {
    case NPU_EVENT_FILL:
    case NPU_EVENT_DRAIN:
    case NPU_EVENT_WAIT_FLOW: return "flow";
    case NPU_EVENT_DMA_LOAD:
    case NPU_EVENT_WAIT_LOAD: return "load";
    case NPU_EVENT_DMA_STORE:
    case NPU_EVENT_WAIT_STORE: return "store";
    case NPU_EVENT_BARRIER: return "barrier";
    default: return "array";
    }
}

/* Returns when the instruction's registers are ready. */
static int64_t prepare_report(npu_core_timing *timing, const npu_event *event)
{
    int64_t before = timing->now;
    fetch(timing, event->pc);
    if (timing->now > before)
        timing->miss_end = timing->now;
    return registers_ready(timing, event);
}

static void report_issue(npu_core_timing *timing, const npu_event *event, int64_t operands_ready)
{
    int64_t cycle = timing->now - 1 - (event->kind == NPU_EVENT_JUMP ? timing->branch_penalty : 0);
    const char *cause = timing->after_issue ? "branch" : "pipeline";
    if (cycle > timing->fetched && cycle == timing->miss_end)
        cause = "fetch";
    else if (cycle > timing->fetched)
        cause = cycle > operands_ready ? awaited_unit(event->kind) : "register";
    timing->observer.issued(timing->observer.user,
                            &(npu_issue){event, cycle, cycle - timing->after_issue, cause});
    timing->after_issue = cycle + 1;
    timing->fetched = timing->now;
}

/* Whether it is the control core's alone, outside the OCM, with at most two sources that exist. */
static inline bool is_plain_scalar(const npu_event *event)
{
    enum { HIGH = UINT8_MAX & -NPU_EVENT_REGISTERS };
    static const npu_event excluded = {.writes = HIGH, .reads = {HIGH, HIGH, UINT8_MAX, UINT8_MAX}};
    uint64_t head, mask;
    memcpy(&head, event, sizeof head);
    memcpy(&mask, &excluded, sizeof mask);
    return !(head & mask) && event->kind <= NPU_EVENT_JUMP && event->kind != NPU_EVENT_OCM_ACCESS;
}

/* Times the scalar events from `event` on, as time_event would, for as long as they stay in one
 * bin. Their cycles, of which none may be charged yet, are booked at once. Returns the first that
 * it leaves. */
static __attribute__((noinline)) const npu_event *
time_scalars(npu_core_timing *timing, const npu_event *event, const npu_event *end)
{
    npu_ledger *ledger = &timing->ledger;
    int64_t now = timing->now, issued_by = ledger->charged;
    npu_activity *activity = npu_ledger_at(ledger, now);
    int64_t limit = npu_min(ledger->open_end, NPU_MAX_CYCLES);
    const npu_event *first = event;
    int64_t *ready = timing->register_ready;
    for (uint32_t line = timing->icache.line; event < end && is_plain_scalar(event); event++) {
        if (__builtin_expect(event->pc / NPU_ICACHE_LINE_BYTES != line, 0)) {
            line = event->pc / NPU_ICACHE_LINE_BYTES;
            now = npu_max(now, npu_icache_enter(&timing->icache, line, now));
        }
        uint8_t kind = event->kind, writes = event->writes;
        int64_t cycle = npu_max(npu_max(now, ready[writes]),
                                npu_max(ready[event->reads[0]], ready[event->reads[1]]));
        if (cycle >= limit)
            break;
        if (writes)
            ready[writes] = cycle + timing->latency[kind];
        now = issued_by = cycle + 1;
        if (kind == NPU_EVENT_JUMP)
            now += timing->branch_penalty;
    }
    int64_t count = event - first;
    activity->count[NPU_COUNT_INSTRUCTIONS] += (uint64_t)count;
    npu_charge(ledger, issued_by - count, NPU_CAUSE_STALL);
    npu_charge(ledger, issued_by, NPU_CAUSE_SCALAR);
    timing->now = now;
    return event;
}

npu_status npu_core_timing_run(npu_core_timing *timing, const npu_event *events, size_t count,
                               size_t *done, npu_error *err)
{
    if (timing->state != NPU_CORE_RELEASED)
        timing->state = NPU_CORE_RUNNING;
    const npu_event *event = events;
    for (; event < events + count && !timing->exited; event++) {
        int64_t operands_ready = 0;
        bool reports = timing->observer.issued && !is_launched(event);
        if (reports && npu_event_registers_exist(event))
            operands_ready = prepare_report(timing, event);
        else if (event->kind <= NPU_EVENT_JUMP && timing->ledger.charged <= timing->now)
            event = time_scalars(timing, event, events + count - 1);
        else if (event->kind == NPU_EVENT_WAVE && !timing->observer.issued)
            event = npu_time_computations(timing, event, events + count - 1);
        if (time_event(timing, event, err) != NPU_OK)
            return npu_error_context(err, "the instruction at 0x%08" PRIx32, event->pc);
        if (timing->state != NPU_CORE_RUNNING)
            break;
        if (reports)
            report_issue(timing, event, operands_ready);
    }
    *done = (size_t)(event - events);
    if (timing->exited && *done < count)
        return npu_fail(err, NPU_ERR_INVALID, "an instruction follows its core's exit");
    return NPU_OK;
}
