/* One core's loads, or its stores, between their issue and the time when their end is known. */
#ifndef NPU_MEM_DMA_QUEUE_H
#define NPU_MEM_DMA_QUEUE_H

#include "hw/event.h"
#include "mem/channel.h"

/* Queue 2c holds the loads of core c, and queue 2c + 1 its stores. */
enum { NPU_MAX_DMA_QUEUES = 2 * NPU_MAX_CORES };

typedef struct {
    npu_dma_extent extent;
    int64_t cycle; /* of its issue */
    int64_t requests;
    int64_t activates;      /* of DRAM rows, for its requests */
    npu_transfer_time time; /* of its own requests, once it is timed */
} npu_transfer;

/* Transfers are numbered from 0, and timed in that order. */
typedef struct {
    npu_transfer ring[NPU_DMA_QUEUE];
    uint64_t issued, timed;
} npu_dma_queue;

static inline npu_transfer *npu_queued_transfer(npu_dma_queue *queue, uint64_t number)
{
    return &queue->ring[number % NPU_DMA_QUEUE];
}

/* Counts as timed the transfers at the head of the queue that ask for nothing. */
static inline void npu_skip_empty_transfers(npu_dma_queue *queue)
{
    while (queue->timed < queue->issued && !npu_queued_transfer(queue, queue->timed)->requests)
        queue->timed++;
}

#endif
