#include "mem/fabric.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mem/arbiter.h"
#include "mem/dram_system.h"
#include "mem/requests.h"

/* Under contention the host's time grows with a transfer's size. This is 16 of the largest OCM. */
enum { MAX_CONTENDED_REQUEST_BITS = 26 };

struct npu_fabric {
    bool contended;
    npu_dram_system *dram; /* or else: */
    npu_arbiter arbiter;
    npu_dma_queue queues[];
};

npu_fabric *npu_fabric_create(const npu_hw *hw)
{
    size_t queue_count = 2 * (size_t)hw->structure.num_cores;
    npu_fabric *fabric = calloc(1, sizeof *fabric + queue_count * sizeof *fabric->queues);
    if (fabric && npu_hw_has_dram(hw))
        fabric->dram = npu_dram_system_create(hw, fabric->queues);
    if (!fabric ||
        (npu_hw_has_dram(hw) ? !fabric->dram : !npu_arbiter_init(&fabric->arbiter, hw))) {
        npu_fabric_free(fabric);
        return NULL;
    }
    fabric->contended = hw->structure.num_cores > 1 || npu_hw_shares_bus(hw);
    return fabric;
}

void npu_fabric_free(npu_fabric *fabric)
{
    if (!fabric)
        return;
    npu_dram_system_free(fabric->dram);
    npu_arbiter_free(&fabric->arbiter);
    free(fabric);
}

npu_dma_queue *npu_fabric_queue(npu_fabric *fabric, size_t core, bool store)
{
    return &fabric->queues[2 * core + store];
}

npu_status npu_fail_too_long(npu_error *err)
{
    return npu_fail(err, NPU_ERR_UNSUPPORTED,
                    "the run takes more than %" PRId64 " cycles, the most that can be timed",
                    NPU_MAX_CYCLES);
}

npu_status npu_fabric_issue(npu_fabric *fabric, npu_dma_queue *queue, int64_t cycle,
                            const npu_dma_extent *extent, npu_error *err)
{
    int64_t requests = npu_transfer_requests(extent);
    if (cycle > NPU_MAX_CYCLES)
        return npu_fail_too_long(err);
    if (fabric->contended && requests >> MAX_CONTENDED_REQUEST_BITS)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "a transfer takes %" PRId64 " requests, and on shared memory it must take "
                        "fewer than 2^%d; split it",
                        requests, MAX_CONTENDED_REQUEST_BITS);
    npu_transfer *transfer = npu_queued_transfer(queue, queue->issued++);
    *transfer = (npu_transfer){
        .extent = *extent, .cycle = cycle, .requests = requests, .time = {cycle, cycle}};
    if (fabric->contended || !requests) {
        npu_skip_empty_transfers(queue);
        return NPU_OK;
    }
    queue->timed++;
    npu_channel *channel = &fabric->arbiter.contenders[queue - fabric->queues].channel;
    return npu_channel_transfer(channel, cycle, requests, &transfer->time) ? NPU_OK
                                                                           : npu_fail_too_long(err);
}

npu_status npu_fabric_advance(npu_fabric *fabric, int64_t limit, bool *timed, npu_error *err)
{
    bool in_time = fabric->dram
                       ? npu_dram_system_advance(fabric->dram, limit, timed)
                       : npu_arbiter_advance(&fabric->arbiter, fabric->queues, limit, timed);
    return in_time ? NPU_OK : npu_fail_too_long(err);
}
