/* Which core has used each writable external byte since the last barrier. A byte that one core
 * writes and another uses between two barriers is a hazard, for the result would depend on which
 * came first. */
#ifndef NPU_MEM_SHARING_H
#define NPU_MEM_SHARING_H

#include "hw/event.h"
#include "mem/external.h"

typedef struct npu_sharing npu_sharing;

/* `external` must have all its pieces, and outlive this. NULL if the host has no room. */
npu_sharing *npu_sharing_create(const npu_external *external);
void npu_sharing_free(npu_sharing *sharing);

/* Loads that no wait has covered still count as reads after a barrier. */
void npu_sharing_wait_for_loads(npu_sharing *sharing, unsigned core, uint32_t at_most);
void npu_sharing_barrier(npu_sharing *sharing);

/* These fault on a hazard. */
npu_status npu_sharing_access(npu_sharing *sharing, unsigned core, uint64_t address, uint64_t size,
                              bool write, npu_error *err);
npu_status npu_sharing_transfer(npu_sharing *sharing, unsigned core, const npu_dma_extent *extent,
                                bool write, npu_error *err);

#endif
