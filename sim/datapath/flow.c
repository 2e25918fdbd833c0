#include "sim/datapath/flow.h"

typedef struct {
    const npu_storage *storage;
    const npu_flow *flow;
    uint32_t shares;
} job;

static npu_status move_share(const job *work, uint32_t share, npu_error *err)
{
    const npu_lrm *lrm = &work->storage->lrm;
    const npu_walk *walk = &work->flow->walk;
    uint32_t end = npu_walk_pe_end(walk, npu_walk_split(walk, lrm->pes), 0);
    npu_slice pes = npu_share_of(end, NPU_PANEL, share, work->shares);
    if (pes.begin == pes.end)
        return NPU_OK;
    npu_move_extent extent = {
        {lrm->words + pes.begin, lrm->pitch}, pes, {0, npu_walk_repeats(walk)}};
    return npu_move(work->storage, &work->storage->workspaces[share], work->flow, extent, err);
}

static void move_without_index(const void *work, uint32_t share)
{
    move_share(work, share, NULL);
}

/* Threads must not race for a byte of the OCM, or to report a fault. */
static npu_status move(const npu_storage *storage, const npu_flow *flow, npu_error *err)
{
    const npu_walk *walk = &flow->walk;
    int64_t words = walk->inner.count * npu_ceil_div(walk->element_bytes, 4);
    int64_t cycles = (int64_t)walk->items.count * walk->groups.count * (words + 1) / 2;
    job work = {storage, flow, npu_crew_shares(storage->crew, cycles)};
    if (work.shares == 1 || flow->indexed || (flow->drain && !npu_walk_is_disjoint(walk)))
        return move_share(&(job){storage, flow, 1}, 0, err);
    npu_crew_run(storage->crew, work.shares, move_without_index, &work);
    return NPU_OK;
}

static bool is_multicast(const npu_flow *flow)
{
    const npu_axis *groups = &flow->walk.groups;
    const npu_pattern_dim *dim = npu_axis_last(groups);
    /* Dimensions that stand still have been merged into one. */
    return !flow->drain && !flow->indexed && !flow->walk.by_column && groups->count > 1 &&
           groups->space.rank == 1 && !dim->stride && !dim->guard;
}

npu_status npu_flow_run(npu_storage *storage, npu_flow *flow, npu_error *err)
{
    npu_walk *walk = &flow->walk;
    uint32_t repeats = npu_walk_repeats(walk);
    uint32_t item_bytes = walk->inner.count * walk->element_bytes;
    /* Rows are marked before any is written, so no two items may share one. */
    bool multicast = is_multicast(flow) &&
                     (repeats == 1 || (flow->lrm_pitch % 4 == 0 &&
                                       flow->lrm_address % 4 + item_bytes <= flow->lrm_pitch));
    for (uint32_t j = 0; j < repeats; j++) {
        uint32_t begin = flow->lrm_address + j * flow->lrm_pitch;
        if (multicast)
            npu_lrm_multicast(&storage->lrm, begin, begin + item_bytes,
                              npu_walk_multicast(walk, j));
        else
            npu_lrm_settle(&storage->lrm, begin, begin + item_bytes);
    }
    if (multicast)
        walk->groups.count = 1;
    if (flow->indexed)
        npu_lrm_settle(&storage->lrm, flow->index_address, flow->index_address + 4 * repeats);
    npu_walk_join_runs(walk);
    return move(storage, flow, err);
}
