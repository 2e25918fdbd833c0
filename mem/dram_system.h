/* DRAM channels, and how the DMA queues' requests reach them. */
#ifndef NPU_MEM_DRAM_SYSTEM_H
#define NPU_MEM_DRAM_SYSTEM_H

#include "mem/dma_queue.h"

typedef struct npu_dram_system npu_dram_system;

/* It serves 2 x num_cores `queues`, which must outlive it. NULL if the host has no room. */
npu_dram_system *npu_dram_system_create(const npu_hw *hw, npu_dma_queue *queues);
void npu_dram_system_free(npu_dram_system *system);

/* As npu_fabric_advance. False if time passes NPU_MAX_CYCLES. */
bool npu_dram_system_advance(npu_dram_system *system, int64_t limit, bool *timed);

#endif
