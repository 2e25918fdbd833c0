#include "sim/datapath/dma.h"

#include <inttypes.h>

#include "sim/datapath/kernels.h"

typedef struct {
    npu_external_port external;
    bool store;
    npu_error *err;
} transfer;

static void copy_runs(const npu_dma_descriptor *dma, uint8_t *ocm, uint8_t *outside, bool store)
{
    const uint32_t *to_stride = store ? dma->ext_stride : dma->ocm_stride;
    const uint32_t *from_stride = store ? dma->ocm_stride : dma->ext_stride;
    uint8_t *to = store ? outside : ocm;
    const uint8_t *from = store ? ocm : outside;
    for (size_t i = 0; i < dma->count[0]; i++)
        for (size_t j = 0; j < dma->count[1]; j++)
            npu_copy_strided(to + i * to_stride[0] + j * to_stride[1], to_stride[2],
                             from + i * from_stride[0] + j * from_stride[1], from_stride[2],
                             dma->run_bytes, dma->count[2]);
}

/* A transfer that is not within one piece of external memory is split until its parts are. */
static npu_status move(const transfer *t, npu_dma_descriptor dma, uint8_t *ocm, uint64_t address)
{
    uint64_t span = (uint64_t)npu_dma_span(&dma, dma.ext_stride);
    uint8_t *outside = NULL;
    if (address + span > address &&
        t->external.reach(t->external.user, address, span, t->store, ocm ? &outside : NULL)) {
        if (ocm)
            copy_runs(&dma, ocm, outside, t->store);
        return NPU_OK;
    }
    int d = 0;
    while (d < NPU_DMA_DIMS && dma.count[d] == 1)
        d++;
    bool one_run = d == NPU_DMA_DIMS;
    uint32_t *count = one_run ? &dma.run_bytes : &dma.count[d];
    uint32_t all = *count;
    size_t half = all / 2;
    if (!half || address + span <= address)
        return npu_fail(t->err, NPU_ERR_FAULT,
                        "%s external address 0x%" PRIx64 ", where the program has no %smemory",
                        t->store ? "writes" : "reads", address, t->store ? "writable " : "");
    *count = (uint32_t)half;
    NPU_TRY(move(t, dma, ocm, address));
    *count = all - (uint32_t)half;
    return move(t, dma, ocm ? ocm + half * (one_run ? 1 : dma.ocm_stride[d]) : NULL,
                address + half * (one_run ? 1 : dma.ext_stride[d]));
}

npu_status npu_dma_run(const npu_dma_descriptor *dma, uint8_t *ocm, npu_external_port external,
                       uint64_t address, bool store, npu_error *err)
{
    return move(&(transfer){external, store, err}, *dma, ocm, address);
}
