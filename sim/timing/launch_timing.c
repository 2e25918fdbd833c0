#include "sim/timing/launch_timing.h"

/* The lane instruction whose steps and energy it has. */
static const uint8_t lane_kinds[NPU_WAVE_UNITS] = {
    [NPU_WAVE_INT] = NPU_EVENT_LANE_INT,         [NPU_WAVE_MULTIPLY] = NPU_EVENT_LANE_MULTIPLY,
    [NPU_WAVE_FLOAT] = NPU_EVENT_LANE_FLOAT,     [NPU_WAVE_DIVIDE] = NPU_EVENT_LANE_DIVIDE,
    [NPU_WAVE_SPECIAL] = NPU_EVENT_LANE_SPECIAL, [NPU_WAVE_MEMORY] = NPU_EVENT_LANE_MEMORY,
    [NPU_WAVE_CONSTANT] = NPU_EVENT_LANE_MEMORY, [NPU_WAVE_LOCAL] = NPU_EVENT_LANE_MEMORY,
    [NPU_WAVE_FENCE] = NPU_EVENT_LANE_INT,       [NPU_WAVE_BARRIER] = NPU_EVENT_LANE_INT};

static npu_cause cause_of(npu_wave_unit unit)
{
    if (unit >= NPU_WAVE_FENCE)
        return NPU_CAUSE_SYNC;
    return unit >= NPU_WAVE_MEMORY ? NPU_CAUSE_DATA_ARRAY : NPU_CAUSE_ALU;
}

static int64_t latest(const int64_t *ready, const npu_event *event)
{
    return npu_max(npu_max(ready[event->writes], ready[event->reads[0]]),
                   npu_max(ready[event->reads[1]], ready[event->reads[2]]));
}

/* Notes what the instruction has waited for, if time has moved on since `*cycle`. */
static void note_wait(npu_core_timing *timing, int64_t *cycle, const char *cause)
{
    if (timing->now > *cycle)
        timing->wave_stall = cause;
    *cycle = timing->now;
}

/* False if it awaits memory. */
static bool wait_to_issue(npu_core_timing *timing, const npu_event *event)
{
    int64_t cycle = timing->now;
    if (event->wave.redirected)
        wait_until(timing, timing->array_free + timing->branch_penalty, NPU_CAUSE_STALL);
    note_wait(timing, &cycle, "branch");
    fetch(timing, event->pc);
    note_wait(timing, &cycle, "fetch");
    wait_until(timing, npu_max(timing->now, latest(timing->lane_register_ready, event)),
               NPU_CAUSE_STALL);
    wait_until(timing, latest(timing->local_ready, event), NPU_CAUSE_DATA_OCM);
    note_wait(timing, &cycle, "register");
    bool fence = event->wave.unit == NPU_WAVE_FENCE;
    bool over = npu_wait_for_dma(timing, &timing->loads, event->wave.loads) &&
                (!fence || npu_core_timing_drain(timing));
    note_wait(timing, &cycle, fence ? "store" : "load");
    return over;
}

static void report_issue(npu_core_timing *timing, const npu_event *event)
{
    int64_t cycle = timing->now;
    timing->observer.issued(timing->observer.user,
                            &(npu_issue){event, cycle, cycle - timing->after_issue,
                                         timing->wave_stall ? timing->wave_stall : "array"});
    timing->wave_stall = NULL;
    timing->fetched = timing->after_issue = cycle + 1;
}

/* Books `count` instructions like this one, from `now` until the array is free. */
static void book(npu_core_timing *timing, const npu_wave_work *wave, int64_t steps, uint64_t count)
{
    npu_event lanes = {
        .kind = lane_kinds[wave->unit],
        .work = {.ocm_bytes = (uint32_t)wave->ocm_lines * NPU_OCM_BANK_BYTES,
                 .active_pes = wave->active,
                 .operations = wave->unit < NPU_WAVE_FENCE ? count * wave->active : 0,
                 .lrm_bytes = wave->lrm_bytes}};
    npu_book_array(&timing->ledger, timing->now, timing->array_free, &lanes, steps);
    npu_book_count(&timing->ledger, timing->now, NPU_COUNT_INSTRUCTIONS, count);
}

static void count_instruction(npu_kernel_counts *counts, const npu_wave_work *wave)
{
    counts->instructions++;
    counts->active_items += wave->active;
    counts->masked_items += (uint64_t)(wave->items - wave->active);
    counts->conflict_cycles += wave->conflict_cycles;
    counts->excess_requests += wave->excess_requests;
}

static npu_status time_wave(npu_core_timing *timing, const npu_event *event,
                            npu_kernel_counts *counts, npu_error *err)
{
    const npu_wave_work *wave = &event->wave;
    if (wave->unit >= NPU_WAVE_UNITS || wave->active > wave->items)
        return npu_fail(err, NPU_ERR_INVALID, "a wave's unit or work-items do not exist");
    if (!wait_to_issue(timing, event))
        return NPU_OK;
    int64_t steps = npu_max(1, wave->steps) * timing->step_cycles[lane_kinds[wave->unit]];
    int64_t end = timing->array_free = timing->now + npu_max(steps, wave->bus_cycles);
    if (end > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    npu_charge(&timing->ledger, timing->now + steps, cause_of(wave->unit));
    npu_charge(&timing->ledger, end, NPU_CAUSE_DATA_OCM);
    book(timing, wave, steps, 1);
    count_instruction(counts, wave);
    if (timing->observer.issued)
        report_issue(timing, event);
    timing->now = end;
    if (event->writes && wave->unit == NPU_WAVE_LOCAL)
        timing->local_ready[event->writes] = timing->registers_loaded =
            end - 1 + timing->ocm_latency;
    else if (event->writes)
        timing->lane_register_ready[event->writes] =
            end - 1 + timing->latency[lane_kinds[wave->unit]];
    return NPU_OK;
}

/* Whether it takes one cycle, and waits for nothing but the results of others. */
static bool is_simple(const npu_core_timing *timing, const npu_event *event)
{
    const npu_wave_work *wave = &event->wave;
    return event->kind == NPU_EVENT_WAVE && wave->unit <= NPU_WAVE_FLOAT && wave->steps == 1 &&
           !(wave->redirected | wave->bus_cycles | wave->lrm_bytes | wave->ocm_lines) &&
           wave->active <= wave->items &&
           event->pc / NPU_ICACHE_LINE_BYTES == timing->icache.line &&
           timing->loads.queue->issued - timing->loads.retired <= wave->loads;
}

const npu_event *npu_time_computations(npu_core_timing *timing, const npu_event *event,
                                       const npu_event *end)
{
    const npu_event *first = event;
    if (timing->now < timing->registers_loaded || timing->now != timing->ledger.charged)
        return event;
    npu_ledger_at(&timing->ledger, timing->now);
    int64_t now = timing->now, *ready = timing->lane_register_ready;
    for (; event < end && is_simple(timing, event) && npu_event_registers_exist(event) &&
           event->wave.unit == first->wave.unit && event->wave.active == first->wave.active;
         event++) {
        int64_t cycle = npu_max(now, latest(ready, event));
        npu_kernel_counts *counts = npu_sites_at(&timing->sites, event->pc);
        if (!counts || cycle >= timing->ledger.open_end)
            break;
        if (event->writes)
            ready[event->writes] = cycle + timing->latency[lane_kinds[first->wave.unit]];
        counts->cycles += (uint64_t)(cycle + 1 - now);
        count_instruction(counts, &event->wave);
        now = cycle + 1;
    }
    int64_t count = event - first;
    if (count) {
        wait_until(timing, now - count, NPU_CAUSE_STALL);
        timing->array_free = now;
        npu_charge(&timing->ledger, now, NPU_CAUSE_ALU);
        book(timing, &first->wave, count, (uint64_t)count);
        timing->now = now;
    }
    return event;
}

npu_status npu_time_launched(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    npu_kernel_counts *counts = npu_sites_at(&timing->sites, event->pc);
    if (!counts && timing->sites.count == NPU_MAX_SITES)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "a core's launches run more than %d different instructions, the most that "
                        "can be profiled",
                        NPU_MAX_SITES);
    if (!counts)
        return npu_fail_memory(err);
    int64_t charged = timing->ledger.charged;
    if (event->kind == NPU_EVENT_WAVE) {
        NPU_TRY(time_wave(timing, event, counts, err));
    } else if (event->kind == NPU_EVENT_LAUNCH_END) {
        npu_core_timing_drain(timing);
        timing->sites.stack_bytes = (uint32_t)npu_max(timing->sites.stack_bytes, event->value);
    } else {
        NPU_TRY(npu_queue_transfer(timing, event, err));
        if (timing->state == NPU_CORE_RUNNING)
            counts->requests += event->dma.count[NPU_DMA_DIMS - 1];
    }
    counts->cycles += (uint64_t)(timing->ledger.charged - charged);
    return NPU_OK;
}
