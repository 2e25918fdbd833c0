#include "sim/timing/resources.h"

#include <inttypes.h>

#include "mem/requests.h"

bool npu_wait_for_dma(npu_core_timing *timing, npu_dma_engine *engine, uint64_t outstanding)
{
    npu_dma_queue *queue = engine->queue;
    for (; queue->issued - engine->retired > outstanding; engine->retired++) {
        if (engine->retired == queue->timed) {
            timing->state = NPU_CORE_AWAITS_MEMORY;
            return false;
        }
        const npu_transfer *transfer = npu_queued_transfer(queue, engine->retired);
        npu_dma_entry *entry = &engine->entries[engine->retired % NPU_DMA_QUEUE];
        entry->start = npu_max(transfer->cycle, engine->idle_at);
        entry->first_data = transfer->time.first_data;
        entry->end = engine->idle_at = npu_max(engine->idle_at, transfer->time.complete);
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

npu_status npu_queue_transfer(npu_core_timing *timing, const npu_dma_extent *extent, bool store,
                              npu_error *err)
{
    npu_dma_entry entry = {.store = store,
                           .region = extent->region ? extent->region : timing->ledger.region};
    NPU_TRY(npu_check_timed_region(timing, entry.region, err));
    if (!npu_transfer_bytes(extent, &entry.bytes))
        return npu_fail(err, NPU_ERR_INVALID, "a transfer has more than 2^%d bytes",
                        NPU_TRANSFER_MAX_BITS);
    npu_dma_engine *engine = entry.store ? &timing->stores : &timing->loads;
    if (!npu_wait_for_dma(timing, engine, NPU_DMA_QUEUE - 1))
        return NPU_OK;
    engine->entries[engine->queue->issued % NPU_DMA_QUEUE] = entry;
    NPU_TRY(npu_fabric_issue(timing->fabric, engine->queue, timing->now, extent, err));
    return NPU_OK;
}

bool npu_core_timing_drain(npu_core_timing *timing)
{
    wait_for_array(timing);
    wait_for_flows(timing, 0);
    return npu_wait_for_dma(timing, &timing->loads, 0) &&
           npu_wait_for_dma(timing, &timing->stores, 0);
}
