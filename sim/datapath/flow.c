#include "sim/datapath/flow.h"

#include "sim/datapath/mover.h"

static npu_status move(const npu_storage *storage, const npu_lrm *lrm, npu_flow *flow,
                       npu_error *err)
{
    npu_walk *walk = &flow->walk;
    npu_walk_join_runs(walk);
    npu_mover m = {.storage = storage,
                   .lrm = lrm,
                   .flow = flow,
                   .walk = walk,
                   .split = npu_walk_split(walk, lrm->pes),
                   .item_bytes = walk->inner.count * walk->element_bytes};
    if (flow->indexed || npu_blocks_cost(&m) < npu_strips_cost(&m))
        return npu_move_by_blocks(&m, err);
    npu_move_by_strips(&m);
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
    return move(storage, &storage->lrm, flow, err);
}

void npu_flow_table(npu_storage *storage, const npu_walk *walk, uint32_t lanes, uint32_t address)
{
    npu_flow flow = {.walk = *walk, .lrm_address = address};
    if (!lanes) {
        flow.walk.lane_bits = 0;
        lanes = 1;
    }
    flow.walk.items = (npu_axis){.space = {1, {{.count = lanes}}}, .count = lanes};
    move(storage, &storage->tables, &flow, NULL);
}
