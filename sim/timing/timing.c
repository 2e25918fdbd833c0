/* Brings the cores' timings together. Each goes as far as it can alone. Once all are held up,
 * nothing earlier can still issue, so a barrier opens or external memory moves on. */
#include "sim/timing/timing.h"

#include <stdlib.h>

#include "base/math.h"
#include "mem/requests.h"
#include "sim/timing/core_timing.h"

enum { FULL_BACKLOG = 1024 };
/* Programs all use the same addresses. Those of each core's own are moved this far apart, so that
 * DRAM does not find two programs in one row. */
enum { CORE_ADDRESS_BITS = 44 };

/* Events [first, end) have arrived and not issued. */
typedef struct {
    npu_event *events;
    size_t first, end, capacity;
} event_backlog;

typedef struct {
    npu_core_timing timing;
    event_backlog backlog;
    bool awaited;            /* the machine waits to learn its cycle */
    bool has_begun, is_idle; /* one that begins with its exit is, and no barrier waits for it */
    npu_event_decoder *own;  /* the rest of its part of a recorded program; or NULL */
    uint64_t team;           /* the cores of that program */
} timed_core;

struct npu_timing {
    npu_hw hw;
    npu_fabric *fabric;
    npu_bins *bins; /* NULL without a timeline */
    size_t core_count;
    timed_core cores[];
};

/* Forgets whatever it did before. */
static bool set_up_core(npu_timing *timing, size_t number, size_t region_count)
{
    npu_core_timing *core = &timing->cores[number].timing;
    npu_core_timing_free(core);
    *core = (npu_core_timing){0};
    return npu_core_timing_init(core, &timing->hw, timing->fabric, number) &&
           npu_ledger_init(&core->ledger, region_count ? region_count : 1, timing->bins);
}

static bool set_up(npu_timing *timing, const npu_hw *hw, size_t region_count, bool timeline)
{
    timing->hw = *hw;
    timing->core_count = (size_t)hw->structure.num_cores;
    timing->fabric = npu_fabric_create(hw);
    timing->bins = timeline ? calloc(1, sizeof *timing->bins) : NULL;
    bool room = timing->fabric && (!timeline || timing->bins);
    for (size_t i = 0; i < timing->core_count && room; i++)
        if ((room = set_up_core(timing, i, region_count)))
            npu_core_timing_start_at(&timing->cores[i].timing, 0, true);
    return room;
}

npu_status npu_timing_create(npu_timing **out, const npu_hw *hw, size_t region_count, bool timeline,
                             npu_error *err)
{
    *out = NULL;
    NPU_TRY(npu_hw_validate(hw, err));
    npu_timing *timing =
        calloc(1, sizeof *timing + (size_t)hw->structure.num_cores * sizeof *timing->cores);
    if (!timing || !set_up(timing, hw, region_count, timeline)) {
        npu_timing_free(timing);
        return npu_fail_memory(err);
    }
    *out = timing;
    return NPU_OK;
}

void npu_timing_free(npu_timing *timing)
{
    if (!timing)
        return;
    for (size_t i = 0; i < timing->core_count; i++) {
        npu_core_timing_free(&timing->cores[i].timing);
        free(timing->cores[i].backlog.events);
        free(timing->cores[i].own);
    }
    npu_fabric_free(timing->fabric);
    free(timing->bins);
    free(timing);
}

static size_t backlog_size(const event_backlog *backlog)
{
    return backlog->end - backlog->first;
}

static bool append(event_backlog *backlog, const npu_event *events, size_t count)
{
    size_t size = backlog_size(backlog);
    if (count > backlog->capacity - backlog->end) {
        size_t capacity = 2 * (size + count);
        if (capacity > backlog->capacity) {
            npu_event *grown = realloc(backlog->events, capacity * sizeof *grown);
            if (!grown)
                return false;
            backlog->events = grown;
            backlog->capacity = capacity;
        }
        memmove(backlog->events, backlog->events + backlog->first, size * sizeof *events);
        backlog->first = 0;
        backlog->end = size;
    }
    memcpy(backlog->events + backlog->end, events, count * sizeof *events);
    backlog->end += count;
    return true;
}

static void note_arrival(timed_core *core, const npu_event *event)
{
    core->is_idle |= !core->has_begun && event->kind == NPU_EVENT_EXIT;
    core->has_begun = true;
}

static npu_status append_own(void *user, const npu_event *events, size_t count, npu_error *err)
{
    timed_core *core = user;
    event_backlog *backlog = &core->backlog;
    note_arrival(core, events);
    if (!append(backlog, events, count))
        return npu_fail_memory(err);
    npu_event *added = backlog->events + backlog->end - count;
    for (size_t i = 0; i < count; i++)
        if (npu_is_transfer(added[i].kind))
            added[i].dma.address += (uint64_t)__builtin_ctzll(core->team) << CORE_ADDRESS_BITS;
    return NPU_OK;
}

static npu_status issue_backlog(timed_core *core, npu_error *err)
{
    event_backlog *backlog = &core->backlog;
    size_t done = 0;
    if (backlog_size(backlog))
        NPU_TRY(npu_core_timing_run(&core->timing, backlog->events + backlog->first,
                                    backlog_size(backlog), &done, err));
    backlog->first += done;
    return NPU_OK;
}

/* A recorded program never lacks events. */
static npu_status issue_own(timed_core *core, npu_error *err)
{
    npu_event_sink sink = {.consume = append_own, .user = core};
    for (;;) {
        NPU_TRY(issue_backlog(core, err));
        if (backlog_size(&core->backlog) || !core->own->reader.left)
            return NPU_OK;
        NPU_TRY(npu_events_decode(core->own, sink, err));
    }
}

/* How many cores are held up by each thing. */
typedef struct {
    size_t starved, awaiting_memory, at_barrier, idle;
    int64_t last_arrival; /* at the barrier */
} census;

static npu_status run_core(timed_core *core, bool all_events_given, census *held, bool *ended,
                           npu_error *err)
{
    npu_core_timing *timing = &core->timing;
    NPU_TRY(core->own ? issue_own(core, err) : issue_backlog(core, err));
    if (timing->state == NPU_CORE_AT_BARRIER) {
        held->at_barrier++;
        held->last_arrival = npu_max(held->last_arrival, timing->now);
    } else if (backlog_size(&core->backlog)) {
        held->awaiting_memory++;
    } else if (timing->exited || all_events_given) {
        *ended = npu_core_timing_drain(timing);
        held->awaiting_memory += !*ended;
        held->idle += core->is_idle;
    } else {
        held->starved++;
    }
    return NPU_OK;
}

/* Left until the end, because a machine that is running the program can say more. */
static npu_status fail_deadlock(npu_error *err)
{
    return npu_fail(err, NPU_ERR_FAULT,
                    "deadlock: a core waits at a barrier after another has ended");
}

static void release(timed_core *core, int64_t cycle)
{
    if (!core->is_idle)
        npu_core_timing_release(&core->timing, cycle);
}

/* A recorded program's barriers and its end concern only its own cores. Gives whether a barrier
 * opened. */
static bool settle_team(npu_timing *timing, size_t first, uint64_t ended, npu_program_end *end)
{
    uint64_t team = timing->cores[first].team;
    bool all_at_barrier = !timing->cores[first].is_idle;
    int64_t arrival = 0, cycle = 0;
    for (uint64_t rest = team; rest; rest &= rest - 1) {
        const npu_core_timing *core = &timing->cores[__builtin_ctzll(rest)].timing;
        all_at_barrier &=
            core->state == NPU_CORE_AT_BARRIER || timing->cores[__builtin_ctzll(rest)].is_idle;
        arrival = npu_max(arrival, core->now);
        cycle = npu_max(cycle, core->ledger.charged);
    }
    for (uint64_t rest = team; rest && all_at_barrier; rest &= rest - 1)
        release(&timing->cores[__builtin_ctzll(rest)], arrival);
    if (!(team & ~ended) && (end->found ? cycle < end->cycle : cycle <= end->cycle))
        *end = (npu_program_end){.found = true, .core = first, .cycle = cycle};
    return all_at_barrier;
}

/* Until a core needs more events, or all have ended. Memory moves on no further than `end`, which
 * becomes the first end of a core's own program, because another may start there. */
static npu_status run_cores(npu_timing *timing, bool all_events_given, npu_program_end *end,
                            npu_error *err)
{
    for (bool moved = true; moved;) {
        census held = {0};
        uint64_t ended = 0, leaders = 0;
        for (size_t i = 0; i < timing->core_count; i++) {
            timed_core *core = &timing->cores[i];
            bool has_ended = false;
            NPU_TRY(run_core(core, all_events_given, &held, &has_ended, err));
            ended |= (uint64_t)has_ended << i;
            leaders |= core->team & -core->team;
        }
        bool opened = false;
        for (; leaders; leaders &= leaders - 1)
            opened |= settle_team(timing, (size_t)__builtin_ctzll(leaders), ended, end);
        if (opened)
            continue;
        if (held.starved || !(held.awaiting_memory || held.at_barrier))
            break;
        if (held.awaiting_memory)
            NPU_TRY(npu_fabric_advance(timing->fabric, end->cycle, &moved, err));
        else if (held.at_barrier + held.idle < timing->core_count)
            return all_events_given ? fail_deadlock(err) : NPU_OK;
        else
            for (size_t i = 0; i < timing->core_count; i++)
                release(&timing->cores[i], held.last_arrival);
    }
    return NPU_OK;
}

npu_status npu_timing_start(npu_timing *timing, uint64_t cores, int64_t cycle,
                            const npu_recording *recording, size_t region_count, npu_error *err)
{
    const npu_event_encoder *part = recording->cores;
    for (uint64_t rest = cores; rest; rest &= rest - 1, part++) {
        size_t number = (size_t)__builtin_ctzll(rest);
        timed_core *core = &timing->cores[number];
        if (set_up_core(timing, number, region_count))
            core->own = malloc(sizeof *core->own);
        if (!core->own)
            return npu_fail_memory(err);
        npu_core_timing_start_at(&core->timing, cycle, !recording->needs_no_driver);
        core->team = cores;
        core->has_begun = core->is_idle = false;
        npu_event_decoder_of(core->own, part, number);
    }
    return NPU_OK;
}

npu_status npu_timing_advance(npu_timing *timing, int64_t limit, npu_program_end *end,
                              npu_error *err)
{
    *end = (npu_program_end){.cycle = limit};
    NPU_TRY(run_cores(timing, true, end, err));
    if (!end->found)
        return NPU_OK;
    for (uint64_t rest = timing->cores[end->core].team; rest; rest &= rest - 1) {
        timed_core *core = &timing->cores[__builtin_ctzll(rest)];
        npu_ledger *ledger = &core->timing.ledger;
        npu_charge(ledger, end->cycle, NPU_CAUSE_SYNC);
        npu_ledger_enter(ledger, ledger->region);
        for (size_t i = 0; i < ledger->region_count; i++)
            npu_add_region_profile(&end->total, &ledger->regions[i]);
        free(core->own);
        core->own = NULL;
        core->team = 0;
    }
    return NPU_OK;
}

static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_timing *timing = user;
    if (!count)
        return NPU_OK;
    if (events->core >= timing->core_count)
        return npu_fail(err, NPU_ERR_INVALID, "there is no core %u; num_cores is %zu", events->core,
                        timing->core_count);
    timed_core *core = &timing->cores[events->core];
    note_arrival(core, events);
    size_t done = 0;
    if (!backlog_size(&core->backlog))
        NPU_TRY(npu_core_timing_run(&core->timing, events, count, &done, err));
    if (done < count && !append(&core->backlog, events + done, count - done))
        return npu_fail_memory(err);
    return run_cores(timing, false, &(npu_program_end){.cycle = INT64_MAX}, err);
}

static bool is_full(const void *user, size_t core)
{
    const npu_timing *timing = user;
    return core < timing->core_count && backlog_size(&timing->cores[core].backlog) >=
                                            (timing->cores[core].awaited ? 1 : FULL_BACKLOG);
}

static bool next_cycle(void *user, size_t number, int64_t *cycle)
{
    timed_core *core = &((npu_timing *)user)->cores[number];
    core->awaited = backlog_size(&core->backlog) != 0;
    *cycle = core->timing.now;
    return !core->awaited;
}

npu_event_sink npu_timing_sink(npu_timing *timing)
{
    return (npu_event_sink){consume, timing, is_full, next_cycle};
}

void npu_timing_expect(npu_timing *timing, const npu_recording *recording)
{
    for (size_t i = 0; timing->bins && i < timing->core_count; i++)
        npu_bins_cover(timing->bins, npu_min(recording->cores[i].stream_steps, NPU_MAX_CYCLES));
}

npu_progress npu_timing_progress(const npu_timing *timing, size_t core)
{
    const npu_ledger *ledger = &timing->cores[core].timing.ledger;
    return (npu_progress){ledger->charged, ledger->region, npu_ledger_current(ledger).cycles};
}

npu_progress npu_timing_longest_region(const npu_timing *timing)
{
    npu_progress longest = {0};
    for (size_t core = 0; core < timing->core_count; core++) {
        const npu_ledger *ledger = &timing->cores[core].timing.ledger;
        npu_region_time time = npu_ledger_longest(ledger);
        if (time.cycles > longest.region_cycles)
            longest = (npu_progress){ledger->charged, time.region, time.cycles};
    }
    return longest;
}

void npu_timing_observe(npu_timing *timing, npu_issue_observer observer)
{
    for (size_t i = 0; i < timing->core_count; i++)
        timing->cores[i].timing.observer = observer;
}

npu_status npu_timing_finish(npu_timing *timing, npu_profile *profile, npu_arena *arena,
                             npu_error *err)
{
    NPU_TRY(npu_timing_advance(timing, INT64_MAX, &(npu_program_end){0}, err));
    npu_ledger *ledgers[NPU_MAX_CORES];
    for (size_t i = 0; i < timing->core_count; i++)
        ledgers[i] = &timing->cores[i].timing.ledger;
    bool room = npu_ledgers_close(ledgers, timing->core_count, profile, arena);
    for (size_t i = 0; i < timing->core_count && room; i++)
        room = npu_sites_report(&timing->cores[i].timing.sites, profile, arena);
    return room ? NPU_OK : npu_fail_memory(err);
}
