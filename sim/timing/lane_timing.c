#include "sim/timing/lane_timing.h"

#include "hw/passage.h"

typedef struct {
    int32_t cycle;
    uint8_t number;
} register_time;

typedef struct {
    size_t count;
    register_time items[NPU_EVENT_REGISTERS];
} register_times;

/* How a passage goes if it starts in cycle 0, and only its own instructions hold it up. */
typedef struct {
    int64_t end;
    register_times scalars, sources; /* when each register is first needed; the second in the PEs */
    register_times results;          /* that are not ready by the end */
    npu_region_profile profile;
    npu_lane_steps steps[];
} passage_course;

static void note_need(register_times *needs, uint64_t *seen, uint8_t number, int64_t cycle)
{
    number %= NPU_EVENT_REGISTERS;
    if (*seen >> number & 1)
        return;
    *seen |= UINT64_C(1) << number;
    needs->items[needs->count++] = (register_time){(int32_t)cycle, number};
}

/* NULL if the host has no room. */
static __attribute__((noinline)) passage_course *rehearse(npu_core_timing *timing,
                                                          const npu_passage *passage)
{
    passage_course *course = npu_id_map_add(
        &timing->passages, passage->hash, sizeof *course + passage->count * sizeof *course->steps);
    if (!course)
        return NULL;
    course->scalars.count = course->sources.count = course->results.count = 0;
    npu_region_profile *profile = &course->profile;
    *profile = (npu_region_profile){.activity.count[NPU_COUNT_INSTRUCTIONS] = passage->count};
    int64_t ready[NPU_EVENT_REGISTERS] = {0}, end = 0;
    uint64_t seen_scalars = 1, seen_sources = 1;
    for (size_t i = 0; i < passage->count; i++) {
        const npu_event *event = &passage->events[i];
        npu_lane_steps steps = course->steps[i] = npu_schedule_lanes(timing, ready, event, end);
        note_need(&course->sources, &seen_sources, event->predicate, steps.start);
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            note_need(&course->scalars, &seen_scalars, event->reads[k], steps.start);
            note_need(&course->sources, &seen_sources, event->lane_registers[k], steps.start);
        }
        profile->cycles[NPU_CAUSE_STALL] += (uint64_t)(steps.start - end);
        profile->cycles[npu_lane_cause(event)] += (uint64_t)(steps.end - steps.start);
        npu_count_array(&profile->activity, event, steps.end - steps.start);
        end = steps.end;
    }
    course->end = end;
    for (size_t i = 0; i < course->sources.count; i++) {
        uint8_t number = course->sources.items[i].number;
        if (ready[number] > end)
            course->results.items[course->results.count++] =
                (register_time){(int32_t)ready[number], number};
    }
    /* No earlier instruction's result comes later than this after the array is free. */
    int64_t latest = 0;
    for (int kind = NPU_EVENT_LANE_INT; kind <= NPU_EVENT_LANE_LINK; kind++)
        latest = npu_max(latest, timing->latency[kind]);
    while (course->sources.count &&
           course->sources.items[course->sources.count - 1].cycle >= latest)
        course->sources.count--;
    return course;
}

/* The earliest start at which the passage finds them all ready. */
static int64_t start_for(const register_times *needs, const int64_t *ready)
{
    int64_t start = 0;
    for (const register_time *need = needs->items; need < needs->items + needs->count; need++)
        start = npu_max(start, ready[need->number] - need->cycle);
    return start;
}

static void book(npu_ledger *ledger, const passage_course *course, size_t count, int64_t start)
{
    npu_charge(ledger, start, NPU_CAUSE_STALL);
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        ledger->current->cycles[cause] += course->profile.cycles[cause];
    ledger->charged = start + course->end;
    npu_add_activity(&ledger->open, &course->profile.activity);
    npu_span_list *spans = &ledger->spans[NPU_UNIT_ALU];
    int64_t busy = course->end - (int64_t)course->profile.cycles[NPU_CAUSE_STALL];
    if (!ledger->bins || npu_spans_absorb_all(spans, start + course->end, busy, ledger->region))
        return;
    for (const npu_lane_steps *steps = course->steps; steps < course->steps + count;) {
        /* Once a span is unbroken, all steps that follow without a gap join it. */
        bool is_unbroken = npu_spans_end_unbroken(spans, start + steps->start, ledger->region);
        int64_t first = steps->start, end = steps++->end;
        for (; is_unbroken && steps < course->steps + count && steps->start == end; steps++)
            end = steps->end;
        npu_spans_add(spans, start + first, start + end, ledger->region);
    }
}

static uint32_t line_of(const npu_event *passage, size_t index)
{
    return (passage->pc + (uint32_t)index * NPU_LANE_INSTRUCTION_BYTES + NPU_WORD_BYTES) /
           NPU_ICACHE_LINE_BYTES;
}

/* Enters its lines after the first. False if one of them comes too late. */
static bool enter_lines(npu_core_timing *timing, const npu_event *event,
                        const passage_course *course, int64_t start, npu_passage_fetch *fetched)
{
    enum { EACH = NPU_ICACHE_LINE_BYTES / NPU_LANE_INSTRUCTION_BYTES };
    uint32_t first = timing->icache.line, last = line_of(event, npu_passage_of(event)->count - 1);
    size_t in_first =
        EACH - (event->pc + NPU_WORD_BYTES) % NPU_ICACHE_LINE_BYTES / NPU_LANE_INSTRUCTION_BYTES;
    /* Only the last leaves a mark on a cache that has them all. */
    uint32_t line =
        last > first && npu_icache_has_lines(&timing->icache, first, last) ? last : first + 1;
    for (; line <= last; line++) {
        size_t index = in_first + (size_t)(line - first - 1) * EACH;
        int64_t cycle = npu_enter_code(timing, line, start + course->steps[index - 1].start + 1);
        if (cycle > start + course->steps[index].start) {
            *fetched = (npu_passage_fetch){index + 1, cycle};
            return false;
        }
    }
    return true;
}

bool npu_time_passage(npu_core_timing *timing, const npu_event *event, npu_passage_fetch *fetched)
{
    const npu_passage *passage = npu_passage_of(event);
    fetch(timing, event->pc + NPU_WORD_BYTES);
    const passage_course *course = npu_id_map_find(&timing->passages, passage->hash);
    if (!course && !(course = rehearse(timing, passage)))
        return false;
    int64_t *ready = timing->lane_register_ready;
    int64_t start = npu_max(npu_max(timing->now, timing->array_free),
                            npu_max(npu_lane_registers_ready(ready, passage->events),
                                    registers_ready(timing, passage->events)));
    npu_ledger *ledger = &timing->ledger;
    if (start < start_for(&course->sources, ready) ||
        start < start_for(&course->scalars, timing->register_ready) || start < ledger->charged ||
        course->end > INT32_MAX / 2 || start + course->end > NPU_MAX_CYCLES)
        return false;
    npu_ledger_at(ledger, start);
    if (start + course->end > ledger->open_end ||
        !enter_lines(timing, event, course, start, fetched))
        return false;
    book(ledger, course, passage->count, start);
    for (size_t i = 0; i < course->results.count; i++)
        ready[course->results.items[i].number] = start + course->results.items[i].cycle;
    timing->now = start + course->steps[passage->count - 1].start + 1;
    timing->array_free = timing->next_mac = start + course->end;
    return true;
}
