#include "sim/timing/resources.h"

#include <inttypes.h>
#include <math.h>

#include "mem/requests.h"

void npu_wait_for_flows(npu_core_timing *timing, uint64_t outstanding)
{
    npu_flow_engine *flows = &timing->flows;
    if (flows->issued - flows->retired <= outstanding)
        return;
    npu_flows_advance(flows, &timing->port, &timing->ledger, flows->issued - outstanding, INFINITY);
    for (; flows->issued - flows->retired > outstanding; flows->retired++) {
        const npu_queued_flow *flow = npu_flow_at(flows, flows->retired);
        wait_until(timing, flow->complete, npu_flow_cause(flow));
    }
}

void npu_catch_up(npu_core_timing *timing)
{
    npu_flow_engine *flows = &timing->flows;
    npu_flows_advance(flows, &timing->port, &timing->ledger, flows->issued, (double)timing->now);
    npu_ocm_forget(&timing->port, (double)timing->now);
}

/* Their requests up to that cycle must precede whatever else uses the channel then. */
static void prefetch(npu_core_timing *timing, int64_t cycle)
{
    npu_icache_prefetch(&timing->icache, cycle);
    npu_icache_prefetch(&timing->descriptors.cache, cycle);
}

int64_t npu_fetch_code(npu_core_timing *timing, uint32_t line, int64_t cycle)
{
    if (timing->icache.line == NPU_NO_LINE)
        npu_icache_preload(&timing->icache, line);
    /* The front end works this far ahead of the issue stage. */
    int64_t ahead = timing->branch_penalty;
    prefetch(timing, cycle - ahead);
    return npu_max(cycle, npu_icache_enter(&timing->icache, line, cycle + 1 - ahead) + ahead + 1);
}

int64_t npu_decode_descriptor(npu_core_timing *timing, const npu_event *event)
{
    npu_descriptor_unit *unit = &timing->descriptors;
    npu_descriptor_work decoding = event->decoding;
    if (!decoding.lines)
        return timing->now;
    int64_t *left = &unit->left[unit->count++ % NPU_DESCRIPTOR_QUEUE];
    wait_until(timing, *left + 1, NPU_CAUSE_STALL);
    npu_icache_prefetch(&timing->icache, timing->now);
    int64_t cycle = npu_max(timing->now, unit->delivered) + 1;
    for (uint32_t i = 0; i < decoding.lines; i++) {
        cycle++;
        if (decoding.is_cached)
            cycle = npu_max(cycle,
                            2 + npu_icache_enter(&unit->cache, event->descriptor_line + i, cycle));
    }
    cycle += decoding.records + decoding.divisions * timing->step_cycles[NPU_EVENT_LANE_DIVIDE];
    return *left = unit->delivered = cycle + 1;
}

bool npu_wait_for_dma(npu_core_timing *timing, npu_dma_engine *engine, uint64_t outstanding)
{
    npu_dma_queue *queue = engine->queue;
    while (queue->issued - engine->retired > outstanding) {
        if (engine->retired == queue->timed) {
            timing->state = NPU_CORE_AWAITS_MEMORY;
            return false;
        }
        const npu_transfer *transfer = npu_queued_transfer(queue, engine->retired);
        prefetch(timing, npu_max(timing->now, transfer->time.complete));
        npu_dma_entry *entry = npu_dma_retire(engine);
        entry->dram_requests = timing->has_dram ? (uint64_t)transfer->requests : 0;
        entry->dram_activates = (uint64_t)transfer->activates;
        npu_book_dma(&timing->ledger, entry);
        wait_until(timing, entry->end, NPU_CAUSE_DATA_EXTERNAL);
    }
    return true;
}

npu_status npu_check_timed_region(const npu_core_timing *timing, uint32_t region, npu_error *err)
{
    if (region < timing->ledger.region_count)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_INVALID,
                    "there is no region %" PRIu32 "; the program has regions 0 to %zu", region,
                    timing->ledger.region_count - 1);
}

npu_status npu_queue_transfer(npu_core_timing *timing, const npu_event *event, npu_error *err)
{
    const npu_dma_extent *extent = &event->dma;
    bool store = event->kind == NPU_EVENT_DMA_STORE || event->kind == NPU_EVENT_WAVE_STORE;
    npu_dma_entry entry = {.store = store,
                           .region = extent->region ? extent->region : timing->ledger.region};
    NPU_TRY(npu_check_timed_region(timing, entry.region, err));
    if (!npu_transfer_bytes(extent, &entry.bytes))
        return npu_fail(err, NPU_ERR_INVALID, "a transfer has more than 2^%d bytes",
                        NPU_TRANSFER_MAX_BITS);
    npu_dma_engine *engine = entry.store ? &timing->stores : &timing->loads;
    if (!npu_wait_for_dma(timing, engine, NPU_DMA_QUEUE - 1))
        return NPU_OK;
    if (!npu_has_descriptor(event->kind))
        return npu_dma_start(engine, timing->fabric, &timing->port, extent, (npu_dma_ocm_side){0},
                             entry, timing->now, err);
    int64_t delivered = npu_decode_descriptor(timing, event);
    npu_catch_up(timing);
    npu_icache_prefetch(&timing->descriptors.cache, delivered - 1);
    NPU_TRY(npu_dma_start(engine, timing->fabric, &timing->port, extent, event->ocm_side, entry,
                          delivered, err));
    if (!store)
        npu_dma_yield_to_loads(&timing->stores, &timing->port, (double)delivered);
    int64_t delay = npu_stream_yield(&timing->stream, &timing->port, (double)delivered);
    if (delay) {
        npu_charge(&timing->ledger, timing->ledger.charged + delay, NPU_CAUSE_DATA_OCM);
        timing->array_free += delay;
        timing->next_mac += delay;
    }
    return NPU_OK;
}

bool npu_core_timing_drain(npu_core_timing *timing)
{
    wait_for_array(timing);
    npu_wait_for_flows(timing, 0);
    return npu_wait_for_dma(timing, &timing->loads, 0) &&
           npu_wait_for_dma(timing, &timing->stores, 0);
}
