#include "mem/requests.h"

#include "base/hw.h"
#include "base/math.h"

enum { REQUEST = NPU_EXT_REQUEST_BYTES };

/* How many runs start at each offset within a request. */
typedef struct {
    int64_t runs[REQUEST];
} offset_counts;

bool npu_transfer_bytes(const npu_dma_extent *extent, uint64_t *bytes)
{
    unsigned __int128 product = extent->run_bytes;
    for (int d = 0; d < NPU_DMA_DIMS; d++)
        product *= extent->count[d];
    *bytes = (uint64_t)product;
    return product <= (uint64_t)1 << NPU_TRANSFER_MAX_BITS;
}

/* The offsets of a dimension's points repeat with a period of at most one request's bytes. */
static offset_counts repeat_offsets(const offset_counts *inner, uint32_t count, uint32_t stride)
{
    offset_counts outer = {0};
    uint32_t period = REQUEST >> __builtin_ctz(stride | REQUEST);
    uint32_t rounds = count / period, extra = count % period;
    for (uint32_t offset = 0; offset < REQUEST; offset++) {
        if (!inner->runs[offset])
            continue;
        for (uint32_t i = 0; i < period && i < count; i++)
            outer.runs[(offset + i * stride) % REQUEST] +=
                inner->runs[offset] * (rounds + (i < extra));
    }
    return outer;
}

/* Each run has the same length, and dimensions from `rank` on have been merged into it. */
static int64_t cover_runs(const npu_dma_extent *extent, int rank, int64_t run_bytes)
{
    offset_counts offsets = {0};
    offsets.runs[extent->address % REQUEST] = 1;
    for (int d = 0; d < rank; d++)
        if (extent->count[d] > 1)
            offsets = repeat_offsets(&offsets, extent->count[d], extent->stride[d]);
    int64_t requests = 0;
    for (int offset = 0; offset < REQUEST; offset++)
        requests += offsets.runs[offset] * npu_ceil_div(offset + run_bytes, REQUEST);
    return requests;
}

int64_t npu_transfer_requests(const npu_dma_extent *extent)
{
    uint64_t bytes;
    if (!npu_transfer_bytes(extent, &bytes) || !bytes)
        return 0;
    int64_t run_bytes = extent->run_bytes;
    int rank = NPU_DMA_DIMS;
    while (rank > 0 && (extent->count[rank - 1] == 1 || extent->stride[rank - 1] == run_bytes))
        run_bytes *= extent->count[--rank];
    if (rank == 0)
        return npu_ceil_div((int64_t)(extent->address % REQUEST) + run_bytes, REQUEST);
    return cover_runs(extent, rank, run_bytes);
}
