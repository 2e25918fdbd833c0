#include "compiler/backend/footprint.h"

#include <string.h>

#include "base/math.h"

void npu_footprint_add(npu_footprint *footprint, int64_t count, int64_t ext_stride,
                       int64_t ocm_stride)
{
    int last = footprint->rank - 1;
    if (last < 0 && ocm_stride == footprint->run_bytes && ext_stride == footprint->run_bytes) {
        footprint->run_bytes *= count;
    } else if (last >= 0 &&
               ext_stride == footprint->dims[last].count * footprint->dims[last].ext_stride &&
               ocm_stride == footprint->dims[last].count * footprint->dims[last].ocm_stride) {
        footprint->dims[last].count *= count;
    } else {
        footprint->dims[footprint->rank].count = count;
        footprint->dims[footprint->rank].ext_stride = ext_stride;
        footprint->dims[footprint->rank++].ocm_stride = ocm_stride;
    }
}

bool npu_footprints_equal(const npu_footprint *a, const npu_footprint *b)
{
    return a->address == b->address && a->run_bytes == b->run_bytes && a->rank == b->rank &&
           a->ocm_bytes == b->ocm_bytes &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

double npu_footprint_traffic(const npu_footprint *footprint)
{
    int64_t run = footprint->run_bytes;
    int d = 0;
    for (; d < footprint->rank && footprint->dims[d].ext_stride == run; d++)
        run *= footprint->dims[d].count;
    /* A run starts at any multiple of `grain` within a request. */
    int64_t offsets = NPU_EXT_REQUEST_BYTES | run;
    double runs = 1;
    for (; d < footprint->rank; d++) {
        offsets |= footprint->dims[d].ext_stride;
        runs *= (double)footprint->dims[d].count;
    }
    int64_t grain = offsets & -offsets;
    return runs * (double)(run + NPU_EXT_REQUEST_BYTES - grain);
}

int64_t npu_footprint_slices(const npu_footprint *footprint)
{
    return footprint->rank ? footprint->dims[footprint->rank - 1].count
                           : npu_max(1, npu_ceil_div(footprint->run_bytes, NPU_EXT_REQUEST_BYTES));
}

int64_t npu_footprint_narrow(npu_footprint *footprint, npu_range slices)
{
    if (!footprint->rank) {
        int64_t skipped = slices.begin * NPU_EXT_REQUEST_BYTES;
        footprint->address += (uint64_t)skipped;
        footprint->run_bytes =
            npu_min(footprint->run_bytes, slices.end * NPU_EXT_REQUEST_BYTES) - skipped;
        return skipped;
    }
    int last = footprint->rank - 1;
    footprint->address += (uint64_t)(slices.begin * footprint->dims[last].ext_stride);
    footprint->dims[last].count = slices.end - slices.begin;
    return slices.begin * footprint->dims[last].ocm_stride;
}

/* How many of the fastest dimensions fit in a descriptor. */
static int described_rank(const npu_footprint *footprint)
{
    int rank = 0;
    while (rank < npu_min(footprint->rank, NPU_DMA_DIMS) &&
           footprint->dims[rank].ext_stride <= INT32_MAX)
        rank++;
    return rank;
}

int64_t npu_footprint_transfers(const npu_footprint *footprint)
{
    int64_t transfers = footprint->run_bytes != 0;
    for (int d = described_rank(footprint); d < footprint->rank; d++)
        transfers *= footprint->dims[d].count;
    return transfers;
}

npu_footprint_part npu_footprint_transfer(const npu_footprint *footprint, int64_t index,
                                          uint32_t region)
{
    int rank = described_rank(footprint);
    npu_footprint_part one = {{(uint32_t)footprint->run_bytes, region, .count = {1, 1, 1}},
                              .address = footprint->address};
    for (int d = 0; d < rank; d++) {
        one.dma.count[NPU_DMA_DIMS - 1 - d] = (uint32_t)footprint->dims[d].count;
        one.dma.ext_stride[NPU_DMA_DIMS - 1 - d] = (uint32_t)footprint->dims[d].ext_stride;
        one.dma.ocm_stride[NPU_DMA_DIMS - 1 - d] = (uint32_t)footprint->dims[d].ocm_stride;
    }
    for (int d = rank; d < footprint->rank; index /= footprint->dims[d++].count) {
        one.ocm_offset += index % footprint->dims[d].count * footprint->dims[d].ocm_stride;
        one.address += (uint64_t)(index % footprint->dims[d].count * footprint->dims[d].ext_stride);
    }
    return one;
}

void npu_emit_transfers(npu_emitter *emitter, npu_op op, const npu_footprint *footprint,
                        int64_t ocm, uint32_t region)
{
    int64_t transfers = npu_footprint_transfers(footprint);
    for (int64_t i = 0; i < transfers; i++) {
        npu_footprint_part one = npu_footprint_transfer(footprint, i, region);
        npu_emit_dma(emitter, op, &one.dma, ocm + one.ocm_offset, one.address,
                     footprint->choice_bytes);
    }
}
