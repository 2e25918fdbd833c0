#include "sim/host/dma.h"

#include <inttypes.h>

typedef struct {
    npu_shares *shares;
    npu_external_port external;
    bool store;
    npu_error *err;
} transfer;

/* Its dimensions end with the bytes of a run. */
typedef struct {
    uint8_t *to;
    const uint8_t *from;
    size_t count[NPU_DMA_DIMS + 1], to_stride[NPU_DMA_DIMS + 1], from_stride[NPU_DMA_DIMS + 1];
} copy_order;

/* Keeps a share's part of the outermost dimension. Parts that would overlap stay with one share. */
static bool narrow(copy_order *copy, size_t share, size_t shares)
{
    size_t d = 0, part_bytes = 1;
    while (d < NPU_DMA_DIMS && copy->count[d] == 1)
        d++;
    for (size_t inner = d + 1; inner <= NPU_DMA_DIMS; inner++)
        part_bytes += (copy->count[inner] - 1) * copy->to_stride[inner];
    if (part_bytes > copy->to_stride[d])
        return share + 1 == shares;
    size_t begin = copy->count[d] * share / shares;
    copy->count[d] = copy->count[d] * (share + 1) / shares - begin;
    copy->to += begin * copy->to_stride[d];
    copy->from += begin * copy->from_stride[d];
    return copy->count[d];
}

/* The host's own prefetcher does not follow short runs that lie far apart, as a tile's of weights
 * do, and so each would wait for memory. */
static void copy_row(uint8_t *to, const uint8_t *from, const copy_order *copy)
{
    enum { LINE_BYTES = 64, AHEAD_BYTES = 2048 };
    size_t count = copy->count[2], size = copy->count[3];
    size_t to_stride = copy->to_stride[2], from_stride = copy->from_stride[2];
    if (size < LINE_BYTES / 2 || size > AHEAD_BYTES) {
        npu_copy_strided(to, (ptrdiff_t)to_stride, from, (ptrdiff_t)from_stride, size,
                         (uint32_t)count);
        return;
    }
    size_t ahead = AHEAD_BYTES / size;
    for (size_t i = 0; i < count + ahead; i++) {
        for (size_t at = 0; i < count && at < size; at += LINE_BYTES)
            __builtin_prefetch(from + i * from_stride + at);
        if (i >= ahead)
            memcpy(to + (i - ahead) * to_stride, from + (i - ahead) * from_stride, size);
    }
}

static void copy_task(void *share, const void *details)
{
    const npu_array_data *storage = share;
    copy_order copy = *(const copy_order *)details;
    if (!narrow(&copy, storage->share, storage->shares))
        return;
    for (size_t i = 0; i < copy.count[0]; i++)
        for (size_t j = 0; j < copy.count[1]; j++)
            copy_row(copy.to + i * copy.to_stride[0] + j * copy.to_stride[1],
                     copy.from + i * copy.from_stride[0] + j * copy.from_stride[1], &copy);
}

static void copy_runs(const transfer *t, const npu_dma_descriptor *dma, uint8_t *ocm,
                      uint8_t *outside)
{
    const uint32_t *to = t->store ? dma->ext_stride : dma->ocm_stride;
    const uint32_t *from = t->store ? dma->ocm_stride : dma->ext_stride;
    copy_order copy = {t->store ? outside : ocm,
                       t->store ? ocm : outside,
                       {dma->count[0], dma->count[1], dma->count[2], dma->run_bytes},
                       {to[0], to[1], to[2], 1},
                       {from[0], from[1], from[2], 1}};
    npu_shares_post(
        t->shares,
        &(npu_crew_order){.task = copy_task,
                          .details = &copy,
                          .size = sizeof copy,
                          .common = {{copy.to, copy.to + npu_dma_span(dma, to), true},
                                     {copy.from, copy.from + npu_dma_span(dma, from), false}}},
        0);
}

/* A transfer that is not within one piece of external memory is split until its parts are. */
static npu_status move(const transfer *t, npu_dma_descriptor dma, uint8_t *ocm, uint64_t address)
{
    uint64_t span = (uint64_t)npu_dma_span(&dma, dma.ext_stride);
    uint8_t *outside = NULL;
    if (address + span > address &&
        t->external.reach(t->external.user, address, span, t->store, ocm ? &outside : NULL)) {
        if (outside)
            copy_runs(t, &dma, ocm, outside);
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

npu_status npu_dma_run(npu_shares *shares, const npu_dma_descriptor *dma, uint8_t *ocm,
                       npu_external_port external, uint64_t address, bool store, npu_error *err)
{
    return move(&(transfer){shares, external, store, err}, *dma, ocm, address);
}
