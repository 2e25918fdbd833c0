#include "tests/unit/naive_timing.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { TICKS = 65536, MAX_IN_FLIGHT = 4096 };

/* An array instruction or a flow. */
typedef struct {
    int64_t steps_left, bus_left, latency_left;
    int64_t ticket; /* its turn on the bus */
    npu_cause cause;
    int writes;
} job;

typedef struct {
    bool used;
    int64_t line, arrival;
} cache_line;

/* A core's loads, or its stores. */
typedef struct {
    int64_t asked, sent, done; /* requests */
    int64_t done_tick[MAX_IN_FLIGHT];
    int64_t asked_after[64]; /* each incomplete transfer */
    int incomplete;
    int64_t last_served;
} dma_queue;

typedef struct {
    int64_t period, latency_ticks, limit, turn;
    int64_t free_tick;
    dma_queue *queues[2 * NPU_MAX_CORES];
    int queue_count;
    dma_queue *holder; /* NULL between turns */
    int64_t sent_this_turn;
} channel;

typedef struct {
    const npu_hw *hw;
    const npu_latencies *latencies;
    cache_line *cache;
    int64_t cycle, line; /* of the next instruction once its fetch has begun; at first -1 */
    const npu_event *next, *end;
    int64_t fetch_left;
    int64_t pending[64];                             /* cycles until each register is ready */
    int64_t constant_pending[64], local_pending[64]; /* the same for the PEs' registers */
    int64_t redirect_left;
    job array;
    job flows[16];
    int flow_count;
    int64_t tickets, serving;
    dma_queue loads, stores;
    uint32_t region;
} machine;

static int64_t divide_up(__int128 a, __int128 b)
{
    return (int64_t)(a / b + (a % b != 0));
}

static int64_t latency_cycles(const npu_hw *hw)
{
    return divide_up((__int128)round(hw->clock_ghz * 1e9) *
                         (__int128)round(hw->ext_latency_ns * 1000),
                     (__int128)1e12);
}

static void set_up_channel(channel *c, const npu_hw *hw, double gbps)
{
    __int128 hz = (__int128)round(hw->clock_ghz * 1e9);
    double left = round(gbps * 1e9) - round(hw->ext_background_gbps * 1e9);
    c->period = divide_up(64 * hz * TICKS, (__int128)left);
    c->latency_ticks = TICKS * latency_cycles(hw);
    c->limit = hw->ext_requests_in_flight;
    c->turn = hw->ext_requests_per_turn;
    if (c->limit > MAX_IN_FLIGHT)
        abort();
}

static int64_t count_requests(npu_dma_extent dma)
{
    uint64_t run = dma.run_bytes;
    for (int d = 2; d >= 0 && (dma.count[d] == 1 || dma.stride[d] == run); d--) {
        run *= dma.count[d];
        dma.count[d] = 1;
    }
    int64_t requests = 0;
    for (uint64_t i = 0; run && i < dma.count[0]; i++)
        for (uint64_t j = 0; j < dma.count[1]; j++)
            for (uint64_t k = 0; k < dma.count[2]; k++) {
                uint64_t first =
                    dma.address + i * dma.stride[0] + j * dma.stride[1] + k * dma.stride[2];
                requests += (int64_t)((first + run - 1) / 64 - first / 64 + 1);
            }
    return requests;
}

static void land_requests(dma_queue *q, int64_t tick)
{
    while (q->done < q->sent && q->done_tick[q->done % MAX_IN_FLIGHT] <= tick)
        q->done++;
}

static bool can_send(const channel *c, dma_queue *q, int64_t tick)
{
    land_requests(q, tick);
    return q->sent < q->asked && q->sent - q->done < c->limit;
}

static void choose_holder(channel *c, int64_t tick)
{
    if (c->holder && c->sent_this_turn < c->turn && can_send(c, c->holder, tick))
        return;
    c->holder = NULL;
    c->sent_this_turn = 0;
    for (int i = 0; i < c->queue_count; i++) {
        dma_queue *q = c->queues[i];
        if (can_send(c, q, tick) && (!c->holder || q->last_served < c->holder->last_served))
            c->holder = q;
    }
}

static int64_t next_landing(const channel *c)
{
    int64_t tick = INT64_MAX;
    for (int i = 0; i < c->queue_count; i++) {
        const dma_queue *q = c->queues[i];
        if (q->done < q->sent && q->done_tick[q->done % MAX_IN_FLIGHT] < tick)
            tick = q->done_tick[q->done % MAX_IN_FLIGHT];
    }
    return tick;
}

static void complete_transfers(dma_queue *q, int64_t tick)
{
    land_requests(q, tick);
    while (q->incomplete && q->asked_after[0] <= q->done) {
        q->incomplete--;
        for (int i = 0; i < q->incomplete; i++)
            q->asked_after[i] = q->asked_after[i + 1];
    }
}

static void tick_channel(channel *c, int64_t cycle)
{
    int64_t tick = cycle * TICKS, end = tick + TICKS;
    for (tick = tick < c->free_tick ? c->free_tick : tick; tick < end;) {
        choose_holder(c, tick);
        dma_queue *q = c->holder;
        if (!q) {
            tick = next_landing(c);
            continue;
        }
        c->sent_this_turn++;
        q->last_served = c->free_tick = tick += c->period;
        q->done_tick[q->sent++ % MAX_IN_FLIGHT] = tick + c->latency_ticks;
    }
    for (int i = 0; i < c->queue_count; i++)
        complete_transfers(c->queues[i], end);
}

static bool is_working(const job *j)
{
    return j->steps_left || j->bus_left;
}

static bool waits_for_bus(const machine *m, const job *j)
{
    return j->bus_left && j->ticket != m->serving;
}

/* Returns whether it lets go of the bus at the end of this cycle. */
static bool tick_job(const machine *m, job *j)
{
    if (waits_for_bus(m, j))
        return false;
    j->steps_left -= j->steps_left > 0;
    return j->bus_left && --j->bus_left == 0;
}

static bool tick_flows(machine *m)
{
    int i = 0;
    for (; i < m->flow_count && !is_working(&m->flows[i]); i++)
        m->flows[i].latency_left--;
    bool lets_go = i < m->flow_count && tick_job(m, &m->flows[i]);
    if (m->flow_count && !is_working(&m->flows[0]) && !m->flows[0].latency_left) {
        m->flow_count--;
        for (i = 0; i < m->flow_count; i++)
            m->flows[i] = m->flows[i + 1];
    }
    return lets_go;
}

static void tick(machine *m)
{
    bool array_lets_go = tick_job(m, &m->array);
    bool flow_lets_go = tick_flows(m);
    m->serving += array_lets_go || flow_lets_go;
    for (int r = 0; r < 64; r++) {
        m->pending[r] -= m->pending[r] > 0;
        m->constant_pending[r] -= m->constant_pending[r] > 0;
        m->local_pending[r] -= m->local_pending[r] > 0;
    }
    m->redirect_left -= m->redirect_left > 0;
    m->fetch_left -= m->fetch_left > 0;
    m->cycle++;
}

static bool is_ready(const machine *m, int r)
{
    return r == 0 || (!m->pending[r] && !(is_working(&m->array) && m->array.writes == r));
}

static bool runs_on_array(int kind)
{
    return kind >= NPU_EVENT_LANE_INT && kind <= NPU_EVENT_REQUANT;
}

/* It waits like a barrier, and for loads too. */
static const npu_event end_of_run = {.kind = NPU_EVENT_BARRIER};

/* How many transfers of one queue may be incomplete when the event issues. */
static int64_t allowed(const npu_event *e, bool joins_queue, int wait_kind, int depth)
{
    if (e->kind == NPU_EVENT_BARRIER && (wait_kind != NPU_EVENT_WAIT_LOAD || e == &end_of_run))
        return 0;
    if (e->kind == wait_kind)
        return e->value;
    return joins_queue ? depth - 1 : depth;
}

/* What the event waits for, leaving fetch and registers aside; NPU_CAUSES for nothing. */
static npu_cause obstacle(const machine *m, const npu_event *e)
{
    int kind = e->kind;
    bool needs_array = runs_on_array(kind) || kind == NPU_EVENT_WAIT_ARRAY ||
                       kind == NPU_EVENT_REGION || kind == NPU_EVENT_BARRIER;
    if (needs_array && is_working(&m->array))
        return m->array.cause;
    bool flow = kind == NPU_EVENT_FILL || kind == NPU_EVENT_DRAIN;
    if (m->flow_count > allowed(e, flow, NPU_EVENT_WAIT_FLOW, 16))
        return m->flows[0].cause;
    if (m->loads.incomplete > allowed(e, kind == NPU_EVENT_DMA_LOAD, NPU_EVENT_WAIT_LOAD, 64) ||
        m->stores.incomplete > allowed(e, kind == NPU_EVENT_DMA_STORE, NPU_EVENT_WAIT_STORE, 64))
        return NPU_CAUSE_DATA_EXTERNAL;
    return NPU_CAUSES;
}

static job new_job(machine *m, const npu_event *e, int64_t cycles_per_step, npu_cause cause)
{
    return (job){.steps_left = (e->work.steps ? e->work.steps : 1) * cycles_per_step,
                 .bus_left = e->work.bus_cycles,
                 .latency_left = m->latencies->ocm_latency,
                 .ticket = e->work.bus_cycles ? m->tickets++ : -1,
                 .cause = cause,
                 .writes = e->writes};
}

static void ask(dma_queue *q, const npu_event *e)
{
    q->asked += count_requests(e->dma);
    q->asked_after[q->incomplete++] = q->asked;
}

static void issue_wave(machine *m, const npu_event *e)
{
    const npu_latencies *l = m->latencies;
    int unit = e->wave.unit;
    int64_t steps = e->wave.steps ? e->wave.steps : 1;
    steps *= unit == NPU_WAVE_DIVIDE ? l->pe_divide_cycles : 1;
    steps *= unit == NPU_WAVE_SPECIAL ? l->pe_special_cycles : 1;
    m->array = (job){.steps_left = steps,
                     .bus_left = e->wave.bus_cycles,
                     .ticket = e->wave.bus_cycles ? m->tickets++ : -1,
                     .cause = NPU_CAUSE_ALU};
    if (unit == NPU_WAVE_MEMORY || unit == NPU_WAVE_CONSTANT || unit == NPU_WAVE_LOCAL)
        m->array.cause = NPU_CAUSE_DATA_ARRAY;
    if (unit == NPU_WAVE_FENCE || unit == NPU_WAVE_BARRIER)
        m->array.cause = NPU_CAUSE_SYNC;
    int64_t length = steps > e->wave.bus_cycles ? steps : e->wave.bus_cycles;
    m->redirect_left = length + l->branch_penalty;
    if (e->writes && unit == NPU_WAVE_CONSTANT)
        m->constant_pending[e->writes] = length - 1 + l->load_latency;
    if (e->writes && unit == NPU_WAVE_LOCAL)
        m->local_pending[e->writes] = length - 1 + l->ocm_latency;
}

static void issue(machine *m, const npu_event *e)
{
    const npu_latencies *l = m->latencies;
    int64_t *pending = &m->pending[e->writes];
    switch (e->kind) {
    case NPU_EVENT_MULTIPLY: *pending = l->multiply_latency; break;
    case NPU_EVENT_DIVIDE: *pending = l->divide_latency; break;
    case NPU_EVENT_FLOAT: *pending = l->float_latency; break;
    case NPU_EVENT_MEMORY: *pending = l->load_latency; break;
    case NPU_EVENT_OCM_ACCESS: *pending = l->ocm_latency; break;
    case NPU_EVENT_JUMP: m->fetch_left = 1 + l->branch_penalty; break;
    case NPU_EVENT_LANE_INT:
    case NPU_EVENT_LANE_MULTIPLY:
    case NPU_EVENT_LANE_FLOAT:
    case NPU_EVENT_REQUANT: m->array = new_job(m, e, 1, NPU_CAUSE_ALU); break;
    case NPU_EVENT_LANE_DIVIDE: m->array = new_job(m, e, l->pe_divide_cycles, NPU_CAUSE_ALU); break;
    case NPU_EVENT_LANE_SPECIAL:
        m->array = new_job(m, e, l->pe_special_cycles, NPU_CAUSE_ALU);
        break;
    case NPU_EVENT_LANE_MEMORY:
    case NPU_EVENT_LANE_LINK: m->array = new_job(m, e, 1, NPU_CAUSE_DATA_ARRAY); break;
    case NPU_EVENT_MAC: m->array = new_job(m, e, 1, NPU_CAUSE_MAC); break;
    case NPU_EVENT_FILL:
    case NPU_EVENT_DRAIN: {
        job flow = new_job(m, e, 1, NPU_CAUSE_DATA_OCM);
        if (flow.steps_left > flow.bus_left)
            flow.cause = NPU_CAUSE_DATA_ARRAY;
        m->flows[m->flow_count++] = flow;
        break;
    }
    case NPU_EVENT_LAUNCH: m->redirect_left = 1 + l->branch_penalty; break;
    case NPU_EVENT_WAVE: issue_wave(m, e); break;
    case NPU_EVENT_WAVE_LOAD:
    case NPU_EVENT_DMA_LOAD: ask(&m->loads, e); break;
    case NPU_EVENT_WAVE_STORE:
    case NPU_EVENT_DMA_STORE: ask(&m->stores, e); break;
    case NPU_EVENT_REGION: m->region = e->value; break;
    default: break;
    }
}

static cache_line *cache_place(const machine *m, int64_t line)
{
    return &m->cache[line % (m->hw->icache_bytes / 64)];
}

static bool is_launched(const npu_event *e)
{
    return e->kind >= NPU_EVENT_WAVE && e->kind <= NPU_EVENT_LAUNCH_END;
}

static bool awaits_redirect(const machine *m, const npu_event *e)
{
    return e->wave.redirected && m->redirect_left;
}

static void fetch(machine *m)
{
    if (m->fetch_left || m->next == m->end || m->next->pc / 64 == m->line)
        return;
    if (is_launched(m->next) &&
        (m->next->kind != NPU_EVENT_WAVE || is_working(&m->array) || awaits_redirect(m, m->next)))
        return;
    int64_t arrival = m->line < 0 ? 0 : m->cycle + latency_cycles(m->hw);
    m->line = m->next->pc / 64;
    for (int64_t line = m->line; line <= m->line + m->hw->icache_prefetch_lines; line++)
        if (!cache_place(m, line)->used || cache_place(m, line)->line != line)
            *cache_place(m, line) = (cache_line){true, line, arrival};
}

static bool any_pending(const int64_t *pending, const npu_event *e)
{
    return pending[e->writes] || pending[e->reads[0]] || pending[e->reads[1]] ||
           pending[e->reads[2]];
}

static npu_cause launch_hindrance(const machine *m, const npu_event *e)
{
    if (is_working(&m->array))
        return m->array.cause;
    if (e->kind == NPU_EVENT_LAUNCH_END)
        return obstacle(m, &end_of_run);
    if (e->kind != NPU_EVENT_WAVE) {
        const dma_queue *q = e->kind == NPU_EVENT_WAVE_LOAD ? &m->loads : &m->stores;
        return q->incomplete == 64 ? NPU_CAUSE_DATA_EXTERNAL : NPU_CAUSES;
    }
    if (awaits_redirect(m, e) || cache_place(m, m->line)->arrival > m->cycle ||
        any_pending(m->constant_pending, e))
        return NPU_CAUSE_STALL;
    if (any_pending(m->local_pending, e))
        return NPU_CAUSE_DATA_OCM;
    if (m->loads.incomplete > e->wave.loads)
        return NPU_CAUSE_DATA_EXTERNAL;
    return e->wave.unit == NPU_WAVE_FENCE ? obstacle(m, &end_of_run) : NPU_CAUSES;
}

/* Bursts and a launch's end are no instructions, and take no cycle. */
static void pass_bursts(machine *m)
{
    while (m->next < m->end && is_launched(m->next) && m->next->kind != NPU_EVENT_WAVE &&
           launch_hindrance(m, m->next) == NPU_CAUSES)
        issue(m, m->next++);
}

/* What holds the core up, other cores aside; NPU_CAUSES for nothing. */
static npu_cause hindrance(const machine *m)
{
    const npu_event *e = m->next;
    if (e == m->end)
        return obstacle(m, &end_of_run);
    if (is_launched(e))
        return launch_hindrance(m, e);
    bool ready =
        !m->fetch_left && cache_place(m, m->line)->arrival <= m->cycle && is_ready(m, e->writes);
    for (int i = 0; i < 4; i++)
        ready = ready && is_ready(m, e->reads[i]);
    return ready ? obstacle(m, e->kind == NPU_EVENT_LAUNCH ? &end_of_run : e) : NPU_CAUSE_STALL;
}

/* Issues the next instruction if it can, and returns this cycle's cause. */
static npu_cause spend_cycle(machine *m, bool all_at_barrier)
{
    npu_cause cause = hindrance(m);
    if (cause == NPU_CAUSES) {
        bool syncs = m->next == m->end || m->next->kind == NPU_EVENT_BARRIER;
        cause = syncs ? NPU_CAUSE_SYNC : NPU_CAUSE_SCALAR;
        if (!syncs || all_at_barrier)
            issue(m, m->next++);
    }
    if (!is_working(&m->array))
        return cause;
    bool steps = m->array.steps_left && !waits_for_bus(m, &m->array);
    return steps ? m->array.cause : NPU_CAUSE_DATA_OCM;
}

static void connect(channel *c, dma_queue *q)
{
    c->queues[c->queue_count++] = q;
}

static void start_core(machine *m, const npu_hw *hw, event_stream stream)
{
    m->hw = hw;
    m->latencies = &hw->latencies;
    m->cache = calloc((size_t)hw->icache_bytes / 64, sizeof *m->cache);
    if (!m->cache)
        abort();
    m->line = -1;
    m->fetch_left = hw->latencies.pipeline_stages - 1;
    m->next = stream.events;
    m->end = stream.events + stream.count;
}

static uint64_t run(npu_region_profile *regions, size_t region_count, machine *machines, int cores,
                    channel channels[2])
{
    for (int64_t cycle = 0;; cycle++) {
        int ended = 0, at_barrier = 0;
        for (machine *m = machines; m < machines + cores; m++) {
            pass_bursts(m);
            fetch(m);
            bool unhindered = hindrance(m) == NPU_CAUSES;
            ended += unhindered && m->next == m->end;
            at_barrier += unhindered && m->next < m->end && m->next->kind == NPU_EVENT_BARRIER;
        }
        if (ended + at_barrier == cores && ended)
            return (uint64_t)cycle;
        for (int i = 0; i < cores; i++) {
            npu_cause cause = spend_cycle(&machines[i], at_barrier == cores);
            regions[i * region_count + machines[i].region].cycles[cause]++;
            tick(&machines[i]);
        }
        tick_channel(&channels[0], cycle);
        tick_channel(&channels[1], cycle);
    }
}

uint64_t naive_timing(npu_region_profile *regions, size_t region_count, const npu_hw *hw,
                      const event_stream *streams)
{
    int cores = (int)hw->structure.num_cores;
    machine *machines = calloc((size_t)cores, sizeof *machines);
    if (!machines)
        abort();
    bool one_bus = hw->ext_gbps != 0;
    channel channels[2] = {0};
    set_up_channel(&channels[0], hw, one_bus ? hw->ext_gbps : hw->ext_rd_gbps);
    set_up_channel(&channels[1], hw, hw->ext_wr_gbps);
    for (int i = 0; i < cores; i++) {
        start_core(&machines[i], hw, streams[i]);
        connect(&channels[0], &machines[i].loads);
        connect(&channels[!one_bus], &machines[i].stores);
    }
    uint64_t cycles = run(regions, region_count, machines, cores, channels);
    for (int i = 0; i < cores; i++)
        free(machines[i].cache);
    free(machines);
    return cycles;
}
