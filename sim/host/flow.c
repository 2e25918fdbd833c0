/* The data of `fill` and `drain`. */
#include "base/half.h"
#include "sim/host/mover.h"
#include "sim/host/orders.h"

bool npu_drain_may_overlap(const npu_flow_order *order)
{
    npu_pattern_walk walk;
    npu_walk_init(&walk, &order->pattern, order->at.tile, order->at.coverage, 0);
    return !npu_walk_is_disjoint(&walk);
}

static bool is_multicast(const npu_movement *flow)
{
    const npu_walk_axis *groups = &flow->walk.groups;
    const npu_pattern_dim *dim = npu_axis_last(groups);
    /* Dimensions that stand still have been merged into one. */
    return !flow->drain && !flow->indexed && !flow->walk.by_column && groups->count > 1 &&
           groups->space.rank == 1 && !dim->stride && !dim->guard;
}

/* Whether it gives the lanes of one group the same table, of whole words. */
static bool is_table(const npu_movement *flow, uint32_t item_bytes)
{
    enum { LEAST_BYTES = 32 };
    const npu_pattern_walk *walk = &flow->walk;
    const npu_pattern_dim *dim = npu_axis_last(&walk->items);
    return item_bytes >= LEAST_BYTES && (flow->lrm_address | item_bytes) % 4 == 0 && !flow->drain &&
           !flow->indexed && !walk->by_column && walk->groups.count == 1 &&
           npu_walk_repeats(walk) == 1 && walk->items.space.rank == 1 && !dim->stride &&
           !dim->guard;
}

/* Makes such a fill a multicast, to groups of one PE. */
static void make_lanes_groups(npu_pattern_walk *walk)
{
    npu_place place;
    npu_axis_places(&place, &walk->groups, 0, 1);
    uint32_t lanes = npu_walk_lanes(walk, 0);
    walk->groups = (npu_walk_axis){{1, {{.count = lanes}}}, .count = lanes, .origin = place};
    walk->items.count = 1;
    walk->lane_bits = walk->repeat_bits = 0;
}

static bool drains_infinite_half(const npu_array_data *storage, const npu_movement *flow)
{
    const npu_pattern_walk *walk = &flow->walk;
    npu_pe_split split = npu_walk_split(walk, storage->lrm.pes);
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        uint32_t end = npu_walk_pe_end(walk, split, j), lanes = npu_walk_lanes(walk, j);
        for (uint32_t i = 0; i < walk->inner.count; i++) {
            uint32_t address = flow->lrm_address + j * flow->lrm_pitch + 2 * i;
            const uint32_t *words = npu_lrm_row(&storage->lrm, address);
            for (uint32_t pe = 0; pe < end; pe++)
                if (npu_f16_is_infinite(words[pe] >> 8 * (address % 4)) &&
                    npu_field_of(split.lane, pe) < lanes &&
                    npu_field_of(split.group, pe) < walk->groups.count)
                    return true;
        }
    }
    return false;
}

static npu_status move(npu_array_data *storage, npu_movement *flow, npu_error *err)
{
    npu_pattern_walk *walk = &flow->walk;
    uint32_t repeats = npu_walk_repeats(walk);
    uint32_t item_bytes = walk->inner.count * walk->element_bytes;
    if (is_table(flow, item_bytes))
        make_lanes_groups(walk);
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
    if (flow->drain && storage->rounded_to_infinity && walk->element_bytes == 2)
        storage->made_infinite_half |= drains_infinite_half(storage, flow);
    npu_walk_join_runs(walk);
    npu_join_groups(flow, storage->lrm.pes);
    uint32_t end = npu_walk_pe_end(walk, npu_walk_split(walk, storage->lrm.pes), 0);
    npu_move_extent extent = {{storage->lrm.words, storage->lrm.pitch}, {0, end}};
    return npu_move(storage, flow, extent, err);
}

npu_status npu_flow_run(npu_array_data *storage, const npu_flow_order *order, npu_error *err)
{
    const npu_pattern *pattern = &order->pattern;
    npu_movement flow; /* not zeroed, for its walk is large */
    flow.joined_groups = 0;
    flow.drain = order->drain;
    flow.lrm_address = order->lrm_address;
    flow.lrm_pitch = order->at.coverage.repeats > 1 ? pattern->lrm_pitch : 0;
    flow.indexed = order->indexed;
    flow.index_address = order->index_address;
    flow.index_limit = pattern->index_limit;
    flow.index_stride = pattern->index_stride;
    if (!npu_array_data_walk(&flow.walk, storage, pattern, &order->at))
        return NPU_OK;
    return move(storage, &flow, err);
}

void npu_flow_task(void *storage, const void *order)
{
    npu_flow_run(storage, order, NULL);
}
