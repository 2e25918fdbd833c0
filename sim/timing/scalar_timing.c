#include "sim/timing/scalar_timing.h"

#include <stdlib.h>

#include "hw/scalar_run.h"

enum { KNOWN_RUN_BITS = 10 };

/* A run that finds its registers ready and its code at hand, and leaves its results ready, always
 * takes as long. */
struct npu_known_run {
    uint64_t key; /* 0 if it is vacant */
    int64_t cycles;
};

/* The other cycles up to the last one's issue are stalls. `hidden` of them issued in cycles that
 * the array already has. */
static inline void book_scalars(npu_ledger *ledger, npu_activity *activity, int64_t count,
                                int64_t hidden, int64_t issued_by)
{
    activity->count[NPU_COUNT_INSTRUCTIONS] += (uint64_t)count;
    npu_charge(ledger, issued_by - (count - hidden), NPU_CAUSE_STALL);
    npu_charge(ledger, issued_by, NPU_CAUSE_SCALAR);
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

const npu_event *npu_time_scalars(npu_core_timing *timing, const npu_event *event,
                                  const npu_event *end)
{
    npu_ledger *ledger = &timing->ledger;
    int64_t now = timing->now, charged = ledger->charged, issued_by = charged, hidden = 0;
    npu_activity *activity = npu_ledger_at(ledger, now);
    int64_t limit = npu_min(ledger->open_end, NPU_MAX_CYCLES);
    const npu_event *first = event;
    int64_t *ready = timing->register_ready;
    for (uint32_t line = timing->icache.line; event < end && is_plain_scalar(event); event++) {
        if (__builtin_expect(event->pc / NPU_ICACHE_LINE_BYTES != line, 0)) {
            line = event->pc / NPU_ICACHE_LINE_BYTES;
            now = npu_enter_code(timing, line, now);
        }
        uint8_t kind = event->kind, writes = event->writes;
        int64_t cycle = npu_max(npu_max(now, ready[writes]),
                                npu_max(ready[event->reads[0]], ready[event->reads[1]]));
        if (cycle >= limit)
            break;
        if (writes)
            ready[writes] = cycle + timing->latency[kind];
        hidden += cycle < charged;
        now = issued_by = cycle + 1;
        if (kind == NPU_EVENT_JUMP)
            now += timing->branch_penalty;
    }
    book_scalars(ledger, activity, event - first, hidden, issued_by);
    timing->now = now;
    return event;
}

/* Goes through it once. Returns when all its results are ready. */
static int64_t time_each(npu_core_timing *timing, const npu_scalar_run *run)
{
    int64_t all_ready = 0;
    for (uint32_t i = 0; i < run->count; i++) {
        const npu_event *event = &run->events[i];
        fetch(timing, event->pc);
        wait_for_registers(timing, event);
        time_scalar(timing, event, npu_kind_in_run(run, i));
        all_ready = npu_max(all_ready, timing->register_ready[event->writes]);
    }
    return all_ready;
}

/* As npu_has_code, but it may fetch the first line. */
static inline bool has_code(npu_core_timing *timing, uint32_t pc, uint32_t last_line)
{
    if (npu_has_code(timing, pc / NPU_ICACHE_LINE_BYTES, last_line))
        return true;
    fetch(timing, pc);
    return timing->icache.line == last_line;
}

/* Goes through it as often as stays in the bin, and at most `most` times. Returns how often. */
static inline int64_t time_known(npu_core_timing *timing, const npu_scalar_run *run,
                                 uint32_t last_line, int64_t cycles, int64_t most)
{
    npu_ledger *ledger = &timing->ledger;
    npu_activity *activity = npu_ledger_at(ledger, timing->now);
    int64_t room = ledger->open_end - timing->now;
    int64_t times = most * cycles <= room ? most : room / cycles;
    if (times) {
        timing->now += times * cycles;
        book_scalars(ledger, activity, times * run->count, 0,
                     timing->now - (run->jumps ? timing->branch_penalty : 0));
        npu_icache_move(&timing->icache, last_line);
    }
    return times;
}

const npu_event *npu_time_scalar_runs(npu_core_timing *timing, const npu_event *event,
                                      const npu_event *end)
{
    if (!timing->known_runs)
        timing->known_runs = calloc(1 << KNOWN_RUN_BITS, sizeof *timing->known_runs);
    npu_known_run only = {0};
    int64_t all_ready = timing->ledger.charged; /* and the array's cycles are over */
    for (size_t i = 0; i < NPU_EVENT_REGISTERS; i++)
        all_ready = npu_max(all_ready, timing->register_ready[i]);
    for (; event < end && event->kind == NPU_EVENT_SCALAR_RUN; event++) {
        npu_scalar_run run = npu_scalar_run_of(event);
        uint32_t last_line = (event->pc + NPU_WORD_BYTES * (run.count - 1)) / NPU_ICACHE_LINE_BYTES;
        uint64_t key = (uint64_t)event->pc << 32 | run.count << 1 | run.jumps;
        npu_known_run *known =
            timing->known_runs
                ? &timing->known_runs[key * 0x9e3779b97f4a7c15 >> (64 - KNOWN_RUN_BITS)]
                : &only;
        for (int64_t left = run.repeats; left; left--) {
            bool is_clear = has_code(timing, event->pc, last_line) && all_ready <= timing->now;
            if (is_clear && known->key == key)
                left -= time_known(timing, &run, last_line, known->cycles, left);
            if (!left)
                break;
            int64_t start = timing->now;
            all_ready = npu_max(all_ready, time_each(timing, &run));
            if (is_clear && all_ready <= timing->now)
                *known = (npu_known_run){key, timing->now - start};
        }
    }
    return event;
}
