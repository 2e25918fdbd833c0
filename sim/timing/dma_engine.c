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
    engine->fills_channel =
        (__int128)(engine->alone.window - 1) * engine->period >= engine->alone.latency;
    engine->ocm_latency = hw->latencies.ocm_latency;
    engine->lines_a_cycle = hw->structure.array_size * NPU_OCM_BANK_BYTES / NPU_EXT_REQUEST_BYTES;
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
    transfer->sent = engine->free_at - engine->displaced;
    transfer->displaced = engine->displaced - lag;
    *use = (npu_ocm_use){(double)(start + lag) / TICKS, (double)engine->free_at / TICKS, 1};
    return true;
}

static void walk_load(npu_dma_engine *engine, npu_ocm_port *port, npu_queued_dma *load,
                      npu_dma_ocm_side side, int64_t requests, npu_ocm_use sent)
{
    double first_line = sent.start + (double)engine->latency + (double)engine->period / TICKS;
    double begin = npu_later(engine->walked, first_line) + 1;
    int64_t cycles = npu_max(side.segments, npu_ceil_div(requests, engine->lines_a_cycle));
    load->tail = npu_max(1, side.segments / requests) + ROW_BUFFER_CYCLES;
    load->earliest_end = npu_cycle_at(begin) + cycles - 1 + ROW_BUFFER_CYCLES;
    double arrived = sent.end + (double)(engine->latency + load->tail - ROW_BUFFER_CYCLES);
    engine->walked = npu_later(begin + (double)cycles - 1, arrived);
    npu_ocm_take(port, NPU_CLIENT_LOADS, begin + 1, engine->walked + ROW_BUFFER_CYCLES, side.rows);
}

/* The walker runs ahead of the channel by what the buffers hold. */
static void walk_store(npu_dma_engine *engine, npu_ocm_port *port, npu_queued_dma *store,
                       npu_dma_ocm_side side, double begin, npu_ocm_use sent)
{
    double granted = npu_ocm_after(port, NPU_CLIENT_STORES, begin, side.rows);
    engine->walked = npu_later(granted, begin + side.segments);
    int64_t last_start = npu_cycle_at(engine->walked) - 1 + engine->ocm_latency;
    store->tail = 1;
    store->earliest_end = last_start + npu_ceil_div(engine->period, TICKS) + engine->latency + 1;
    double rows_held = (double)(1LL << npu_log2(2 * (uint64_t)engine->ocm_latency + 7));
    double lead = rows_held * (sent.end - sent.start) / side.segments +
                  (double)((2 * engine->lines_a_cycle + 2) * engine->period) / TICKS;
    npu_ocm_take(port, NPU_CLIENT_STORES, npu_later(begin, sent.start - lead),
                 npu_later(engine->walked, sent.end - lead), side.rows);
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
    entry->first_data = transfer->time.first_data;
    entry->end = engine->idle_at = npu_max(engine->idle_at, npu_max(end, oldest->earliest_end));
    return entry;
}

int64_t npu_dma_yield_to_line(npu_dma_engine *loads, int64_t cycle)
{
    int64_t tick = npu_max(npu_min(cycle, NPU_MAX_CYCLES) * TICKS, loads->line_sent);
    while (loads->sent < loads->queue->issued &&
           queued(loads, loads->sent)->sent + loads->displaced <= tick)
        mark_sent(loads);
    bool is_idle = loads->sent == loads->queue->issued;
    if (loads->fills_channel && is_idle) {
        loads->free_at = npu_min(tick + loads->period, NPU_MAX_TICKS);
    } else if (loads->fills_channel && queued(loads, loads->sent)->start < tick + loads->period) {
        /* On average, half of a load's request is still to be sent. */
        tick += tick > loads->line_sent ? loads->period / 2 : 0;
        loads->displaced += loads->period;
        loads->free_at = npu_min(loads->free_at + loads->period, NPU_MAX_TICKS);
    }
    loads->line_sent = npu_min(tick + loads->period, NPU_MAX_TICKS);
    return npu_ceil_div(loads->line_sent, TICKS) + loads->latency;
}
