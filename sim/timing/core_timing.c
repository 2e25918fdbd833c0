#include "sim/timing/core_timing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/math.h"
#include "hw/passage.h"
#include "hw/scalar_run.h"
#include "mem/channel.h"
#include "mem/requests.h"
#include "sim/timing/lane_timing.h"
#include "sim/timing/launch_timing.h"
#include "sim/timing/scalar_timing.h"

enum { SHIFT_LATENCY = 2, LANE_READ_CYCLES = 2 };

static void set_latencies(npu_core_timing *timing, const npu_latencies *latencies)
{
    int64_t *latency = timing->latency, *step_cycles = timing->step_cycles;
    for (size_t kind = 0; kind < NPU_COUNT(timing->latency); kind++)
        latency[kind] = step_cycles[kind] = 1;
    latency[NPU_EVENT_MULTIPLY] = latency[NPU_EVENT_LANE_MULTIPLY] = latencies->multiply_latency;
    latency[NPU_EVENT_FLOAT] = latency[NPU_EVENT_LANE_FLOAT] = latencies->float_latency;
    latency[NPU_EVENT_MEMORY] = latency[NPU_EVENT_LANE_MEMORY] = latencies->load_latency;
    latency[NPU_EVENT_DIVIDE] = latencies->divide_latency;
    latency[NPU_EVENT_OCM_ACCESS] = latencies->ocm_latency + 1;
    latency[NPU_EVENT_LANE_LINK] = SHIFT_LATENCY;
    step_cycles[NPU_EVENT_LANE_INT] = step_cycles[NPU_EVENT_LANE_MULTIPLY] =
        step_cycles[NPU_EVENT_LANE_FLOAT] = latencies->pe_alu_cycles;
    step_cycles[NPU_EVENT_LANE_DIVIDE] = latencies->pe_divide_cycles;
    step_cycles[NPU_EVENT_LANE_SPECIAL] = latencies->pe_special_cycles;
    timing->branch_penalty = latencies->branch_penalty;
    timing->ocm_latency = timing->flows.ocm_latency = latencies->ocm_latency;
    timing->stream =
        (npu_stream_engine){latencies->ocm_latency, latencies->multiply_latency,
                            latencies->float_latency, .requant_cycles = latencies->pe_alu_cycles};
    timing->fetched = timing->now = latencies->pipeline_stages - 1;
}

bool npu_core_timing_init(npu_core_timing *timing, const npu_hw *hw, npu_fabric *fabric,
                          size_t core)
{
    set_latencies(timing, &hw->latencies);
    timing->driver_cycles = npu_clocks_in(hw->driver_ns, npu_core_hertz(hw));
    timing->dispatch_cycles = npu_clocks_in(hw->dispatch_ns, npu_core_hertz(hw));
    timing->fabric = fabric;
    timing->has_dram = npu_hw_has_dram(hw);
    return npu_dma_engine_init(&timing->loads, hw, npu_fabric_queue(fabric, core, false), false) &&
           npu_dma_engine_init(&timing->stores, hw, npu_fabric_queue(fabric, core, true), true) &&
           npu_icache_init(&timing->icache, hw->icache_bytes, hw->icache_prefetch_lines,
                           npu_dma_yield_to_code, &timing->loads) &&
           npu_icache_init(&timing->descriptors.cache, npu_descriptor_cache_bytes(hw),
                           hw->icache_prefetch_lines, npu_dma_yield_to_descriptors, &timing->loads);
}

void npu_core_timing_start_at(npu_core_timing *timing, int64_t cycle, bool by_driver)
{
    int64_t start = cycle + (by_driver ? timing->driver_cycles : 0);
    timing->fetched = timing->now += start;
    timing->ledger.charged = timing->ledger.region_start = cycle;
    npu_charge(&timing->ledger, start, NPU_CAUSE_SYNC);
    timing->loads.sent = timing->loads.retired = timing->loads.queue->issued;
    timing->stores.sent = timing->stores.retired = timing->stores.queue->issued;
}

void npu_core_timing_free(npu_core_timing *timing)
{
    npu_channel_free(&timing->loads.alone);
    npu_channel_free(&timing->stores.alone);
    npu_icache_free(&timing->icache);
    npu_icache_free(&timing->descriptors.cache);
    npu_ledger_free(&timing->ledger);
    npu_id_map_free(&timing->passages);
    free(timing->known_runs);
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
    npu_wait_for_flows(timing, 0);
    if (npu_wait_for_dma(timing, &timing->stores, 0))
        timing->state = NPU_CORE_AT_BARRIER;
    return false;
}

void npu_core_timing_release(npu_core_timing *timing, int64_t cycle)
{
    wait_until(timing, cycle, NPU_CAUSE_SYNC);
    timing->state = NPU_CORE_RELEASED;
}

static inline npu_status time_lanes(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    npu_lane_steps steps = npu_schedule_lanes(timing, timing->lane_register_ready, event,
                                              npu_max(timing->now, timing->array_free));
    timing->array_free = timing->next_mac = steps.end;
    if (steps.end > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    wait_until(timing, steps.start, NPU_CAUSE_STALL);
    npu_charge(&timing->ledger, steps.end, npu_lane_cause(event));
    npu_book_array(&timing->ledger, steps.start, steps.end, event, steps.end - steps.start);
    issue(timing, event, steps.end + LANE_READ_CYCLES);
    return NPU_OK;
}

static npu_status time_stream(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    bool is_mac = event->kind == NPU_EVENT_MAC, is_plain = npu_is_plain_integer_mac(event);
    if (is_mac && npu_mac_counter(event->dtype) == NPU_COUNTERS)
        return npu_fail(err, NPU_ERR_INVALID, "no MAC takes element type %u", event->dtype);
    int64_t delivered = npu_decode_descriptor(timing, event);
    npu_catch_up(timing);
    int64_t ready = npu_max(timing->now, is_plain ? timing->next_mac : timing->array_free);
    npu_stream_time time = npu_stream_run(&timing->stream, &timing->port, event, delivered, ready);
    if (time.settled > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    timing->array_free = time.settled;
    timing->next_mac = is_plain ? time.end : time.settled;
    int64_t steps = npu_max(1, event->work.steps) * npu_stream_step_cycles(&timing->stream, event);
    wait_until(timing, time.issue, NPU_CAUSE_STALL);
    npu_charge(&timing->ledger, time.end - steps - time.stalls, NPU_CAUSE_DATA_OCM);
    npu_charge(&timing->ledger, time.end - steps, NPU_CAUSE_STALL);
    npu_charge(&timing->ledger, time.end, is_mac ? NPU_CAUSE_MAC : NPU_CAUSE_ALU);
    npu_book_array(&timing->ledger, time.first_step, time.end, event, steps);
    issue(timing, event, timing->now + 1);
    return NPU_OK;
}

/* The next instruction might change a descriptor that is not read-only. */
static void issue_transfer(npu_core_timing *timing, const npu_event *event)
{
    issue(timing, event, timing->now + 1);
    if (event->decoding.lines && !event->decoding.is_cached)
        timing->now = timing->descriptors.delivered + 1;
}

static npu_status time_flow(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    npu_flow_engine *flows = &timing->flows;
    npu_wait_for_flows(timing, NPU_FLOW_QUEUE - 1);
    if (timing->now > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    npu_queued_flow *flow = npu_flow_at(flows, flows->issued++);
    flow->work = event->work;
    flow->delivered = npu_decode_descriptor(timing, event);
    flow->region = timing->ledger.region;
    flow->is_fill = event->kind == NPU_EVENT_FILL;
    issue_transfer(timing, event);
    return NPU_OK;
}

static npu_status time_dma(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    NPU_TRY(npu_queue_transfer(timing, event, err));
    if (timing->state == NPU_CORE_RUNNING)
        issue_transfer(timing, event);
    return NPU_OK;
}

/* A region is dispatched once, however often tiling returns to it. Only that wait, or a barrier
 * after it, can have given it a cycle of `sync`. */
static void enter_region(npu_core_timing *timing, uint32_t region)
{
    wait_for_array(timing);
    npu_ledger_enter(&timing->ledger, region);
    if (timing->dispatch_cycles && region && !timing->ledger.current->cycles[NPU_CAUSE_SYNC])
        wait_until(timing, timing->now + timing->dispatch_cycles, NPU_CAUSE_SYNC);
}

static npu_status time_wait(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    bool over = true;
    switch (event->kind) {
    case NPU_EVENT_WAIT_ARRAY: wait_for_array(timing); break;
    case NPU_EVENT_WAIT_FLOW: npu_wait_for_flows(timing, event->value); break;
    case NPU_EVENT_WAIT_LOAD: over = npu_wait_for_dma(timing, &timing->loads, event->value); break;
    case NPU_EVENT_WAIT_STORE:
        over = npu_wait_for_dma(timing, &timing->stores, event->value);
        break;
    case NPU_EVENT_BARRIER: over = wait_for_cores(timing); break;
    case NPU_EVENT_REGION:
        NPU_TRY(npu_check_timed_region(timing, event->value, err));
        enter_region(timing, event->value);
        break;
    case NPU_EVENT_LAUNCH:
        over = npu_core_timing_drain(timing);
        timing->array_free = timing->next_mac = timing->now + over;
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

/* A lane instruction has two, and may straddle lines. */
static inline uint32_t last_word_of(const npu_event *event)
{
    return event->pc + (npu_runs_on_lanes(event->kind) ? NPU_WORD_BYTES : 0);
}

static inline npu_status time_event(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    if (!npu_event_registers_exist(event))
        return npu_fail(err, NPU_ERR_INVALID, "a register's number is above %d",
                        NPU_EVENT_REGISTERS - 1);
    if (is_launched(event))
        return npu_time_launched(timing, event, err);
    fetch(timing, last_word_of(event));
    wait_for_registers(timing, event);
    if (event->kind <= NPU_EVENT_JUMP) {
        time_scalar(timing, event, event->kind);
        return NPU_OK;
    }
    if (event->kind <= NPU_EVENT_LANE_LINK)
        return time_lanes(timing, event, err);
    if (event->kind <= NPU_EVENT_REQUANT)
        return time_stream(timing, event, err);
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
    fetch(timing, last_word_of(event));
    if (timing->now > before)
        timing->miss_end = timing->now;
    return registers_ready(timing, event);
}

static void report_issue(npu_core_timing *timing, const npu_event *event, int64_t operands_ready)
{
    int64_t cycle = timing->issued;
    const char *cause = timing->after_issue ? "branch" : "pipeline";
    if (cycle == timing->descriptors.delivered + 1 && timing->descriptors.count)
        cause = "descriptor";
    if (cycle > timing->fetched && cycle == timing->miss_end)
        cause = "fetch";
    else if (cycle > timing->fetched)
        cause = cycle > operands_ready ? awaited_unit(event->kind) : "register";
    timing->observer.issued(timing->observer.user,
                            &(npu_issue){event, cycle, cycle - timing->after_issue, cause});
    timing->after_issue = cycle + 1;
    timing->fetched = timing->now;
}

/* Whether it holds the array for one cycle, writes nothing of the control core's, and reads
 * registers that exist. */
static inline bool is_plain_lane(const npu_event *event)
{
    enum { HIGH = UINT8_MAX & -NPU_EVENT_REGISTERS };
    static const npu_event excluded = {.writes = UINT8_MAX, .reads = {HIGH, HIGH, HIGH, UINT8_MAX}};
    uint64_t head, mask;
    memcpy(&head, event, sizeof head);
    memcpy(&mask, &excluded, sizeof mask);
    return !(head & mask) && event->work.steps == 1 &&
           (event->kind == NPU_EVENT_LANE_MEMORY ||
            (event->kind >= NPU_EVENT_LANE_INT && event->kind <= NPU_EVENT_LANE_FLOAT));
}

/* Like npu_time_scalars, for lane instructions. */
static __attribute__((noinline)) const npu_event *
time_plain_lanes(npu_core_timing *timing, const npu_event *event, const npu_event *end)
{
    npu_ledger *ledger = &timing->ledger;
    const npu_event *first = event;
    const int64_t *scalars = timing->register_ready;
    int64_t now = timing->now, issued_by = timing->array_free;
    npu_activity *activity = npu_ledger_at(ledger, now);
    int64_t limit = npu_min(ledger->open_end, NPU_MAX_CYCLES);
    for (; event < end && is_plain_lane(event); event++) {
        uint32_t line = (event->pc + NPU_WORD_BYTES) / NPU_ICACHE_LINE_BYTES;
        if (line != timing->icache.line)
            now = npu_enter_code(timing, line, now);
        int64_t cycle = npu_max(npu_max(now, issued_by),
                                npu_lane_registers_ready(timing->lane_register_ready, event));
        cycle = npu_max(npu_max(cycle, scalars[event->reads[0]]),
                        npu_max(scalars[event->reads[1]], scalars[event->reads[2]]));
        if (cycle >= limit)
            break;
        timing->lane_register_ready[event->lane_registers[0] % NPU_EVENT_REGISTERS] =
            cycle + timing->latency[event->kind];
        timing->lane_register_ready[0] = 0;
        now = issued_by = cycle + 1;
        npu_charge(ledger, cycle, NPU_CAUSE_STALL);
        npu_charge(ledger, now, npu_lane_cause(event));
        npu_count_array(activity, event, 1);
        if (ledger->bins)
            npu_spans_add(&ledger->spans[NPU_UNIT_ALU], cycle, now, ledger->region);
    }
    activity->count[NPU_COUNT_INSTRUCTIONS] += (uint64_t)(event - first);
    if (event > first)
        timing->array_free = timing->next_mac = issued_by;
    timing->now = now;
    return event;
}

static npu_status time_all(void *timing, const npu_event *events, size_t count, npu_error *err)
{
    return npu_core_timing_run(timing, events, count, &(size_t){0}, err);
}

static __attribute__((noinline)) npu_status time_one_by_one(npu_core_timing *timing,
                                                            const npu_event *passage,
                                                            npu_passage_fetch fetched,
                                                            npu_error *err)
{
    npu_event events[NPU_MOST_PASSAGE_EVENTS];
    size_t count = npu_spell_out(events, passage), early = fetched.count ? fetched.count - 1 : 0,
           done;
    for (size_t i = 0; i < early; i++) /* so that no line is entered again */
        events[i].pc = events[early].pc;
    NPU_TRY(npu_core_timing_run(timing, events, early, &done, err));
    timing->now = npu_max(timing->now, fetched.cycle);
    return npu_core_timing_run(timing, events + early, count - early, &done, err);
}

npu_status npu_core_timing_run(npu_core_timing *timing, const npu_event *events, size_t count,
                               size_t *done, npu_error *err)
{
    if (timing->state != NPU_CORE_RELEASED)
        timing->state = NPU_CORE_RUNNING;
    const npu_event *event = events;
    for (; event < events + count && !timing->exited; event++) {
        int64_t operands_ready = 0;
        bool reports = timing->observer.issued && event->kind <= NPU_EVENT_LAUNCH;
        if (reports && npu_event_registers_exist(event))
            operands_ready = prepare_report(timing, event);
        else if (event->kind <= NPU_EVENT_JUMP)
            event = npu_time_scalars(timing, event, events + count - 1);
        else if (npu_runs_on_lanes(event->kind) && !reports &&
                 timing->step_cycles[NPU_EVENT_LANE_INT] == 1)
            event = time_plain_lanes(timing, event, events + count - 1);
        else if (event->kind == NPU_EVENT_WAVE && !timing->observer.issued)
            event = npu_time_computations(timing, event, events + count - 1);
        if (event->kind == NPU_EVENT_PASSAGE) {
            npu_passage_fetch fetched = {0};
            if (timing->observer.issued || !npu_time_passage(timing, event, &fetched))
                NPU_TRY(time_one_by_one(timing, event, fetched, err));
            continue;
        }
        if (event->kind == NPU_EVENT_SCALAR_RUN) {
            if (timing->observer.issued)
                NPU_TRY(npu_spell_out_run(event, time_all, timing, err));
            else
                event = npu_time_scalar_runs(timing, event, events + count) - 1;
            continue;
        }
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
