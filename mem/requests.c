#include "mem/requests.h"

#include "base/math.h"
#include "hw/hw.h"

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

npu_run_walk npu_run_walk_start(const npu_dma_extent *extent)
{
    npu_run_walk walk = {.address = extent->address, .bytes = extent->run_bytes, .left = 1};
    bool joining = true;
    for (int d = NPU_DMA_DIMS; d-- > 0;) {
        joining = joining && (extent->count[d] == 1 || extent->stride[d] == walk.bytes);
        walk.count[d] = joining ? 1 : extent->count[d];
        walk.stride[d] = extent->stride[d];
        *(joining ? &walk.bytes : &walk.left) *= extent->count[d];
    }
    if (!walk.bytes)
        walk.left = 0;
    return walk;
}

void npu_run_walk_step(npu_run_walk *walk)
{
    walk->left--;
    for (int d = NPU_DMA_DIMS; d-- > 0;) {
        walk->address += walk->stride[d];
        if (++walk->index[d] < walk->count[d])
            return;
        walk->address -= (uint64_t)walk->count[d] * walk->stride[d];
        walk->index[d] = 0;
    }
}

static int64_t cover_runs(const npu_run_walk *runs)
{
    offset_counts offsets = {0};
    offsets.runs[runs->address % REQUEST] = 1;
    for (int d = 0; d < NPU_DMA_DIMS; d++)
        if (runs->count[d] > 1)
            offsets = repeat_offsets(&offsets, runs->count[d], runs->stride[d]);
    int64_t requests = 0;
    for (int offset = 0; offset < REQUEST; offset++)
        requests += offsets.runs[offset] * npu_ceil_div(offset + (int64_t)runs->bytes, REQUEST);
    return requests;
}

int64_t npu_transfer_requests(const npu_dma_extent *extent)
{
    npu_run_walk runs = npu_run_walk_start(extent);
    for (int d = 0; d < NPU_DMA_DIMS && runs.left; d++)
        if (runs.count[d] > 1 && runs.stride[d] % REQUEST)
            return cover_runs(&runs);
    return (int64_t)runs.left *
           npu_ceil_div((int64_t)(runs.address % REQUEST + runs.bytes), REQUEST);
}
