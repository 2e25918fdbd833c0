/* The data of `dma.load` and `dma.store`. */
#ifndef NPU_SIM_HOST_DMA_H
#define NPU_SIM_HOST_DMA_H

#include "isa/descriptor.h"
#include "mem/external.h"
#include "sim/host/shares.h"

/* Checks the external side. `ocm` is the transfer's first byte there, or NULL to move nothing. */
npu_status npu_dma_run(npu_shares *shares, const npu_dma_descriptor *dma, uint8_t *ocm,
                       npu_external_port external, uint64_t address, bool store, npu_error *err);

#endif
