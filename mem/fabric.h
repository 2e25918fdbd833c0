/* The timing of external memory, for all cores. A transfer's end may depend on transfers that have
 * yet to issue, so it is worked out only once every core is waiting. */
#ifndef NPU_MEM_FABRIC_H
#define NPU_MEM_FABRIC_H

#include "mem/dma_queue.h"

typedef struct npu_fabric npu_fabric;

/* NULL if the host has no room. */
npu_fabric *npu_fabric_create(const npu_hw *hw);
void npu_fabric_free(npu_fabric *fabric);

npu_dma_queue *npu_fabric_queue(npu_fabric *fabric, size_t core, bool store);

/* Adds a transfer that npu_transfer_bytes accepts. It replaces the one NPU_DMA_QUEUE before it,
 * which must be timed. If nothing can contend with it, it is timed at once. */
npu_status npu_fabric_issue(npu_fabric *fabric, npu_dma_queue *queue, int64_t cycle,
                            const npu_dma_extent *extent, npu_error *err);

/* Times at least one more transfer, and sets *timed; there must be one. Call it only when no core
 * can issue another until one that is not yet timed has completed. If a core may yet start work in
 * cycle `limit`, it stops there, even if it has timed none. */
npu_status npu_fabric_advance(npu_fabric *fabric, int64_t limit, bool *timed, npu_error *err);

/* For a time beyond NPU_MAX_CYCLES. */
npu_status npu_fail_too_long(npu_error *err);

#endif
