/* Channels of fixed bandwidth on which several DMA queues take turns. */
#ifndef NPU_MEM_ARBITER_H
#define NPU_MEM_ARBITER_H

#include "mem/dma_queue.h"

typedef struct {
    npu_channel channel; /* its free_at is when this queue last let go */
    int64_t sent;        /* requests of the oldest transfer that is not timed */
} npu_contender;

typedef struct {
    int64_t free_at;
    size_t holder;
    int64_t turn_left; /* requests that the holder may still send without a pause */
} npu_shared_channel;

typedef struct {
    npu_contender contenders[NPU_MAX_DMA_QUEUES];
    npu_shared_channel channels[2];
    size_t queue_count, channel_count; /* queue q uses channel q % channel_count */
    int64_t turn;
} npu_arbiter;

/* False if the host has no room; it must be freed even then. */
bool npu_arbiter_init(npu_arbiter *arbiter, const npu_hw *hw);
void npu_arbiter_free(npu_arbiter *arbiter);

/* As npu_fabric_advance. False if time passes NPU_MAX_CYCLES. */
bool npu_arbiter_advance(npu_arbiter *arbiter, npu_dma_queue *queues, int64_t limit, bool *timed);

#endif
