#include "sim/timing/dma_engine.h"

#include "base/math.h"

enum { TICKS = NPU_CYCLE_TICKS };
/* From its delivery to its first burst or segment; from a load's last segment to its end. */
enum { START_CYCLES = 2, ROW_BUFFER_CYCLES = 2 };

bool npu_dma_engine_init(npu_dma_engine *engine, const npu_hw *hw, npu_dma_queue *queue,
                         bool is_store)
{
    if (!npu_channel_init(&engine->alone, hw, is_store))
        return false;
    engine->queue = queue;
    engine->is_store = is_store;
    engine->period = engine->alone.period;
    engine->latency = engine->alone.latency / TICKS;
    /* Where the requests in flight are the limit, a line may fall in a pause. */
    double busy = (double)(engine->alone.window * engine->period) /
                  (double)(engine->period + engine->alone.latency);
    engine->line_cost = (int64_t)(npu_earlier(busy, 1) * (double)engine->period);
    engine->ocm_latency = hw->latencies.ocm_latency;
    engine->lines_a_cycle = npu_ocm_port_bytes(&hw->structure) / NPU_EXT_REQUEST_BYTES;
    return true;
}

static npu_queued_dma *queued(npu_dma_engine *engine, uint64_t number)
{
    return &engine->ring[number % NPU_DMA_QUEUE];
}

/* Gives the cycles in which the channel sends the requests. Where queues contend, those are not
 * known yet, so the OCM is always taken as if this one were alone. False if they are too late to
 * time. */
static bool send(npu_dma_engine *engine, npu_queued_dma *transfer, int64_t cycle, int64_t requests,
                 npu_ocm_use *use)
{
    npu_channel *channel = &engine->alone;
    int64_t start = npu_max(channel->free_at, cycle * TICKS);
    int64_t lag = requests ? npu_max(0, engine->free_at - start) : 0;
    npu_transfer_time time;
    if (requests && !npu_channel_transfer(channel, cycle, requests, &time))
        return false;
    engine->free_at = npu_min(npu_max(engine->free_at, channel->free_at + lag), NPU_MAX_TICKS);
    transfer->start = start + lag;
    transfer->sent = engine->free_at - engine->period - engine->displaced;
    transfer->displaced = engine->displaced - lag;
    *use = (npu_ocm_use){(double)(start + lag) / TICKS, (double)engine->free_at / TICKS, 1};
    return true;
}

static void walk_load(npu_dma_engine *engine, npu_ocm_port *port, npu_queued_dma *load,
                      npu_dma_ocm_side side, int64_t requests, npu_ocm_use sent)
{
    double first_line = sent.start + (double)engine->latency + (double)engine->period / TICKS;
    /* The walker takes a cycle to load each transfer. */
    double begin = npu_later(engine->walked + 1, first_line) + 1;
    int64_t cycles = npu_max(side.segments, npu_ceil_div(requests, engine->lines_a_cycle));
    load->tail = npu_max(1, side.segments / requests) + ROW_BUFFER_CYCLES;
    load->earliest_end = npu_cycle_at(begin) + cycles - 1 + ROW_BUFFER_CYCLES;
    double arrived = sent.end + (double)(engine->latency + load->tail - ROW_BUFFER_CYCLES);
    engine->walked = npu_later(begin + (double)cycles - 1, arrived);
    npu_ocm_take(port, NPU_CLIENT_LOADS, begin + 1, engine->walked + ROW_BUFFER_CYCLES, side.rows);
}

/* If its last segment leaves the OCM by that time. */
static int64_t store_end(const npu_dma_engine *engine, double walked)
{
    return npu_cycle_at(walked) + engine->ocm_latency + npu_ceil_div(engine->period, TICKS) +
           engine->latency;
}

/* The walker runs ahead of the channel by what the buffers hold. */
static void walk_store(npu_dma_engine *engine, npu_ocm_port *port, npu_queued_dma *store,
                       npu_dma_ocm_side side, double begin, npu_ocm_use sent)
{
    double rows_held = (double)(1LL << npu_log2(2 * (uint64_t)engine->ocm_latency + 7));
    double lead = rows_held * (sent.end - sent.start) / side.segments +
                  (double)((2 * engine->lines_a_cycle + 2) * engine->period) / TICKS;
    double start = npu_later(begin, sent.start - lead);
    double end = npu_later(start + side.segments, sent.end - lead);
    store->walked = engine->walked =
        npu_ocm_fit(port, NPU_CLIENT_STORES,
                    (npu_ocm_use){start, end, npu_earlier(1, side.rows / (end - start))});
    store->tail = 1;
    store->earliest_end = store_end(engine, store->walked);
}

void npu_dma_yield_to_loads(npu_dma_engine *stores, npu_ocm_port *port, double time)
{
    double delay = time < stores->walked ? npu_ocm_yield(port, NPU_CLIENT_STORES, time) : 0;
    if (delay < 1)
        return;
    stores->walked += delay;
    for (uint64_t i = stores->retired; i < stores->queue->issued; i++) {
        npu_queued_dma *store = queued(stores, i);
        if (store->walked > time)
            store->earliest_end = store_end(stores, store->walked += delay);
    }
}

npu_status npu_dma_start(npu_dma_engine *engine, npu_fabric *fabric, npu_ocm_port *port,
                         const npu_dma_extent *extent, npu_dma_ocm_side side, npu_dma_entry entry,
                         int64_t delivered, npu_error *err)
{
    npu_dma_queue *queue = engine->queue;
    int64_t begin = delivered + (side.segments ? START_CYCLES : 0), offered = begin;
    if (side.segments && engine->is_store) {
        begin = npu_max(begin, npu_cycle_at(engine->walked) + 1);
        offered = begin + engine->ocm_latency;
    }
    if (queue->issued)
        offered = npu_max(offered, npu_queued_transfer(queue, queue->issued - 1)->cycle);
    NPU_TRY(npu_fabric_issue(fabric, queue, offered, extent, err));
    int64_t requests = npu_queued_transfer(queue, queue->issued - 1)->requests;
    npu_queued_dma *transfer = queued(engine, queue->issued - 1);
    *transfer = (npu_queued_dma){.entry = entry};
    npu_ocm_use sent;
    if (!send(engine, transfer, offered, requests, &sent))
        return npu_fail_too_long(err);
    if (side.segments && requests && engine->is_store)
        walk_store(engine, port, transfer, side, (double)begin, sent);
    else if (side.segments && requests)
        walk_load(engine, port, transfer, side, requests, sent);
    return NPU_OK;
}

static void mark_sent(npu_dma_engine *engine)
{
    npu_queued_dma *transfer = queued(engine, engine->sent++);
    transfer->displaced = engine->displaced - transfer->displaced;
}

npu_dma_entry *npu_dma_retire(npu_dma_engine *engine)
{
    if (engine->sent == engine->retired)
        mark_sent(engine);
    const npu_transfer *transfer = npu_queued_transfer(engine->queue, engine->retired);
    npu_queued_dma *oldest = queued(engine, engine->retired++);
    int64_t end = transfer->time.complete + (oldest->displaced + TICKS / 2) / TICKS + oldest->tail;
    npu_dma_entry *entry = &oldest->entry;
    entry->start = npu_max(transfer->cycle, engine->idle_at);
    /* The caches' requests have put it back, but the one before it too. */
    entry->first_data = npu_max(transfer->time.first_data, engine->idle_at - oldest->tail);
    entry->end = engine->idle_at = npu_max(engine->idle_at, npu_max(end, oldest->earliest_end));
    return entry;
}

/* Puts a cache's request before the loads that wait at `tick`, and returns when it starts. */
static int64_t displace(npu_dma_engine *loads, int64_t tick)
{
    while (loads->sent < loads->queue->issued &&
           queued(loads, loads->sent)->sent + loads->displaced < tick)
        mark_sent(loads);
    const npu_queued_dma *oldest = queued(loads, loads->sent);
    bool is_idle = loads->sent == loads->queue->issued;
    if (!is_idle && oldest->start >= tick + loads->period)
        return tick;
    int64_t start = is_idle ? npu_max(tick, loads->free_at)
                            : tick + (oldest->sent + loads->displaced - tick) % loads->period;
    int64_t cost = is_idle ? loads->period : loads->line_cost;
    loads->free_at = npu_min(npu_max(loads->free_at, tick) + cost, NPU_MAX_TICKS);
    loads->displaced += is_idle ? 0 : cost;
    return start;
}

/* `sent` is the end of that cache's last request. This one passes any other's that has not begun.
 */
static int64_t send_line(npu_dma_engine *loads, int64_t cycle, int64_t *sent)
{
    int64_t tick = npu_max(npu_min(cycle, NPU_MAX_CYCLES) * TICKS, *sent);
    int64_t start = displace(loads, npu_max(tick, loads->lines_sent));
    loads->lines_sent = npu_min(start + loads->period, NPU_MAX_TICKS);
    *sent = npu_min(tick + (start - tick) % loads->period + loads->period, loads->lines_sent);
    return npu_ceil_div(*sent, TICKS) + loads->latency;
}

int64_t npu_dma_yield_to_code(void *engine, int64_t cycle)
{
    npu_dma_engine *loads = engine;
    return send_line(loads, cycle, &loads->code_sent);
}

int64_t npu_dma_yield_to_descriptors(void *engine, int64_t cycle)
{
    npu_dma_engine *loads = engine;
    return send_line(loads, cycle, &loads->lines_sent);
}
