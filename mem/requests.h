/* The requests to external memory that a transfer takes. */
#ifndef NPU_MEM_REQUESTS_H
#define NPU_MEM_REQUESTS_H

#include <stdbool.h>

#include "hw/event.h"

enum { NPU_TRANSFER_MAX_BITS = 48 };

/* Whether an event of this kind has a `dma`. */
static inline bool npu_is_transfer(unsigned kind)
{
    return kind == NPU_EVENT_DMA_LOAD || kind == NPU_EVENT_DMA_STORE ||
           kind == NPU_EVENT_WAVE_LOAD || kind == NPU_EVENT_WAVE_STORE;
}

/* False if the transfer asks for more than 2^NPU_TRANSFER_MAX_BITS bytes. */
bool npu_transfer_bytes(const npu_dma_extent *extent, uint64_t *bytes);

/* For a transfer that the above accepts. The time taken does not grow with its size. */
int64_t npu_transfer_requests(const npu_dma_extent *extent);

/* Goes through the runs of such a transfer in order, with neighbouring runs joined. */
typedef struct {
    uint64_t address, bytes; /* of the current run */
    uint64_t left;           /* runs, the current one included */
    uint32_t index[NPU_DMA_DIMS], count[NPU_DMA_DIMS], stride[NPU_DMA_DIMS];
} npu_run_walk;

npu_run_walk npu_run_walk_start(const npu_dma_extent *extent);
void npu_run_walk_step(npu_run_walk *walk);

#endif
