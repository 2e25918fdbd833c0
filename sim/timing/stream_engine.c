#include "sim/timing/stream_engine.h"

#include "base/math.h"
#include "isa/work.h"

enum { ENTRIES = NPU_STREAM_ENTRIES };

/* The step's own, D. */
static int64_t step_latency(const npu_stream_engine *engine, const npu_event *event)
{
    if (event->kind == NPU_EVENT_REQUANT)
        return 2 * engine->float_latency + 1;
    uint8_t chain = event->work.stream.chain;
    return chain ? chain * engine->float_latency : engine->multiply_latency;
}

/* What each entry takes. */
typedef struct {
    double fetch, request_to_close; /* in cycles that DMA leaves */
    double bus, wire;
    double steps, pace; /* from its first step to its end, and to the next one's first */
} entry_cost;

typedef struct {
    npu_stream_engine *engine;
    npu_ocm_port *port;
    entry_cost cost;
    npu_ocm_use left;       /* by DMA, of late */
    double closed, stepped; /* the ends of the latest entry's last beat and last step */
} stream_state;

static inline double after(stream_state *state, double time, double cycles)
{
    if (time >= state->left.end)
        state->left = npu_ocm_left(state->port, NPU_CLIENT_STREAM, time);
    if ((state->left.end - time) * state->left.share > cycles)
        return time + cycles / state->left.share;
    return npu_ocm_after(state->port, NPU_CLIENT_STREAM, time, cycles);
}

static inline void pass_entry(stream_state *state)
{
    const entry_cost *cost = &state->cost;
    double *free = &state->engine->entry_free[state->engine->next_entry++ % ENTRIES];
    double begin = npu_later(state->closed, *free + cost->request_to_close - cost->fetch);
    state->closed = after(state, begin, cost->fetch);
    *free = state->stepped =
        npu_later(state->stepped + cost->pace, state->closed + cost->wire + cost->steps);
}

/* Passes many entries at once, while DMA stays the same. Each time moves at its own least pace, and
 * the entries that follow find out which of them holds up the others. Returns how many it passed.
 */
static int64_t skip_entries(stream_state *state, int64_t most)
{
    const entry_cost *cost = &state->cost;
    double share = state->left.share;
    if (share <= 0 || state->closed >= state->left.end)
        return 0;
    double fetch = cost->fetch / share;
    double round_trip = cost->request_to_close / share + cost->wire + cost->steps;
    double step = npu_later(cost->pace, round_trip / ENTRIES);
    double fitting = (state->left.end - state->closed) / npu_later(fetch, step);
    int64_t count = (fitting < (double)most ? (int64_t)fitting : most) / ENTRIES * ENTRIES;
    state->closed += (double)count * fetch;
    state->stepped += (double)count * step;
    for (int i = 0; i < ENTRIES; i++)
        state->engine->entry_free[i] += (double)count * step;
    return count;
}

static void pass_entries(stream_state *state, int64_t count)
{
    while (count) {
        if (count > ENTRIES)
            count -= skip_entries(state, count - 1);
        for (int i = 0; i < ENTRIES && count; i++, count--)
            pass_entry(state);
    }
}

static entry_cost cost_of(const npu_stream_engine *engine, const npu_work *work,
                          npu_stepping stepping, int64_t entries)
{
    double each = 1 / (double)entries, bus = each * work->bus_cycles;
    double fetch = npu_later(npu_later(bus, each * work->stream.fetch_cycles), 1);
    /* The first beat was located while it waited for a free entry. */
    double located = npu_later(0, work->stream.locate - bus);
    return (entry_cost){fetch,
                        1 + npu_later(bus, fetch - located),
                        bus,
                        (double)engine->ocm_latency,
                        each * (double)stepping.within_entries,
                        each * (double)stepping.cycles};
}

npu_stream_time npu_stream_run(npu_stream_engine *engine, npu_ocm_port *port,
                               const npu_event *event, int64_t delivered, int64_t ready)
{
    const npu_work *work = &event->work;
    int64_t latency = step_latency(engine, event), entries = npu_max(1, work->stream.entries);
    npu_stepping stepping = npu_stepping_of(work, latency);
    int64_t each_step = npu_stream_step_cycles(engine, event);
    stepping.cycles *= each_step;
    stepping.within_entries *= each_step;
    stream_state state = {engine, port, cost_of(engine, work, stepping, entries), .left = {0}};
    const entry_cost *cost = &state.cost;
    double taken = npu_later((double)delivered, engine->accepts);
    npu_stream_time time = {.issue = npu_max(ready, npu_cycle_at(taken) + 2),
                            .stalls = stepping.cycles - npu_max(1, work->steps) * each_step};
    double located = after(&state, taken + 1, work->stream.locate);
    double *first_free = &engine->entry_free[engine->next_entry % ENTRIES];
    double requested = *first_free = npu_later(*first_free, located);
    state.closed =
        npu_later(engine->fetching.end + cost->request_to_close - 1 - cost->fetch, taken);
    state.stepped = (double)time.issue + cost->steps - cost->pace;

    pass_entry(&state);
    time.first_step = npu_cycle_at(state.stepped - cost->steps);
    int64_t early = npu_min(entries, ENTRIES); /* which do not wait for its own steps */
    pass_entries(&state, early - 1);
    double filled = state.closed;
    npu_ocm_take(port, NPU_CLIENT_STREAM, requested + 1, filled, (double)early * cost->bus);
    pass_entries(&state, entries - early);
    npu_ocm_take(port, NPU_CLIENT_STREAM, filled, state.closed,
                 (double)(entries - early) * cost->bus);

    engine->accepts = state.closed - cost->request_to_close - npu_later(cost->fetch, cost->pace);
    engine->fetching =
        (npu_ocm_use){requested, state.closed,
                      (double)entries * cost->fetch / npu_later(1, state.closed - requested)};
    time.end = npu_max(time.first_step + stepping.cycles, npu_cycle_at(state.stepped));
    time.settled = time.end + (work->stream.scalings ? engine->float_latency : latency);
    return time;
}

int64_t npu_stream_yield(npu_stream_engine *engine, npu_ocm_port *port, double time)
{
    npu_ocm_use *fetching = &engine->fetching;
    time = npu_later(time, fetching->start);
    if (time >= fetching->end)
        return 0;
    double needed = (fetching->end - time) * fetching->share;
    double end = npu_ocm_after(port, NPU_CLIENT_STREAM, time, needed);
    int64_t delay = (int64_t)(end - fetching->end);
    if (delay <= 0)
        return 0;
    npu_ocm_take(port, NPU_CLIENT_STREAM, fetching->end, end, (double)delay);
    *fetching = (npu_ocm_use){time, end, needed / (end - time)};
    engine->accepts += (double)delay;
    for (int i = 0; i < ENTRIES; i++)
        engine->entry_free[i] += (double)delay;
    return delay;
}
