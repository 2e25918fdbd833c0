#include "compiler/backend/banding.h"

#include "base/math.h"
#include "compiler/backend/band_cut.h"
#include "compiler/backend/band_gain.h"
#include "compiler/backend/band_ports.h"
#include "compiler/backend/memo.h"

/* Whether the run's last op takes from it what would spill, or anything if the run would wait. */
static bool may_gain(const npu_bander *state, int32_t first, int32_t end)
{
    const npu_ir_op *last = npu_band_op(state, end - 1);
    bool waits = state->waits[first] > 0 || state->stores[end - 1] > 0;
    if (waits ? end - first > state->limits.overlap : state->limits.only_waits)
        return false;
    for (int i = 0; i < last->input_count; i++)
        if (npu_writer_in(state, first, end, last->inputs[i].buffer) >= 0 &&
            (waits || !npu_stays_resident(state, last->inputs[i].buffer)))
            return true;
    return false;
}

/* For each op, the run that ends with it in the best cover of the ops so far. */
static npu_band_run *choose_runs(const npu_bander *state, double *total_gain)
{
    int32_t count = (int32_t)state->graph->ops.count;
    const int32_t *epochs = state->work->epochs.items;
    npu_band_run *best = NPU_NEW(state->scope, npu_band_run, (size_t)count + 1);
    double *gains = NPU_NEW(state->scope, double, (size_t)count + 1);
    for (int32_t end = 1; end <= count; end++) {
        best[end] = (npu_band_run){end - 1, end, .bands = 1};
        gains[end] = gains[end - 1];
        bool has_weights = false;
        for (int32_t first = end - 1; first >= npu_max(0, end - NPU_LONGEST_RUN) &&
                                      epochs[first] == epochs[end - 1] && state->can_band[first];
             first--) {
            has_weights |= npu_can_pin(state, npu_band_op(state, first));
            if (!may_gain(state, first, end))
                continue;
            npu_band_run ops = npu_run_of(state, first, end);
            if (!npu_run_holds_together(&ops) || !npu_run_keeps_meaning(state, &ops))
                continue;
            for (int pins = 0; pins <= has_weights; pins++) {
                ops.pins = pins;
                double gain = gains[first] + npu_run_gain(state, &ops);
                if (gain > gains[end] && gain > gains[first]) {
                    best[end] = ops;
                    gains[end] = gain;
                }
            }
        }
    }
    *total_gain = gains[count];
    return best;
}

static uint64_t key_with_offsets(uint64_t key, const npu_ir_op *op)
{
    int64_t offsets[NPU_OPERANDS];
    for (int i = 0; i < NPU_OPERANDS; i++)
        offsets[i] = npu_op_access(op, i) ? npu_op_access(op, i)->offset : 0;
    return npu_key_with(key, offsets, sizeof offsets);
}

static void take_stock(npu_bander *state)
{
    size_t ops = state->graph->ops.count;
    state->writers = NPU_NEW(state->scope, int32_t, state->graph->buffers.count);
    state->resident = NPU_NEW(state->scope, int64_t, ops + 1);
    state->alone = NPU_NEW(state->scope, double, ops);
    state->can_band = NPU_NEW(state->scope, bool, ops);
    state->spans = NPU_NEW(state->scope, uint64_t, ops);
    state->keys = NPU_NEW(state->scope, uint64_t, ops);
    for (int32_t b = 0; b < (int32_t)state->graph->buffers.count; b++) {
        const npu_home *home = &state->homes[b];
        if (npu_stays_resident(state, b) &&
            state->graph->buffers.items[b].kind == NPU_IR_TEMPORARY) {
            state->resident[home->first_op] += home->bytes;
            state->resident[home->last_op + 1] -= home->bytes;
        }
    }
    for (size_t o = 0; o < ops; o++) {
        state->resident[o + 1] += state->resident[o];
        state->writers[state->graph->ops.items[o].output.buffer]++;
        state->can_band[o] = npu_can_band(state, (int32_t)o);
        state->keys[o] = npu_op_key(NPU_MEMO_SLICE, state->graph, npu_band_op(state, (int32_t)o),
                                    state->costs->structure);
        state->spans[o] = key_with_offsets(state->keys[o], npu_band_op(state, (int32_t)o));
    }
}

bool npu_band(npu_scope *scope, npu_workload *banded, const npu_workload *work,
              const npu_placement *placement, const npu_costs *costs, npu_band_limits limits,
              npu_overlaps *overlaps)
{
    npu_bander state = {scope,
                        work,
                        &work->graph,
                        placement->homes,
                        costs,
                        limits,
                        .spills = placement->spill_traffic};
    state.waits = NPU_NEW(scope, double, work->graph.ops.count);
    state.stores = NPU_NEW(scope, double, work->graph.ops.count);
    bool hides_loads =
        overlaps && overlaps->loads != NPU_NO && npu_find_load_waits(&state, &overlaps->loads);
    bool hides_stores = overlaps && overlaps->stores != NPU_NO && npu_find_store_waits(&state);
    if (hides_stores)
        overlaps->stores = NPU_YES;
    if (!hides_loads && !hides_stores && (limits.only_waits || !state.spills))
        return false;
    take_stock(&state);
    double gain;
    const npu_band_run *ending = choose_runs(&state, &gain);
    if (gain <= 0)
        return false;
    npu_band_run *starting = NPU_NEW(scope, npu_band_run, work->graph.ops.count);
    int64_t added = 0;
    for (int32_t end = (int32_t)work->graph.ops.count; end > 0; end = ending[end].first) {
        starting[ending[end].first] = ending[end];
        added += (ending[end].bands - 1) * (end - ending[end].first);
    }
    if (added > NPU_MOST_ADDED_OPS)
        return false;

    *banded = npu_workload_start(scope, &work->graph);
    banded->barriers = work->barriers;
    for (int32_t o = 0; o < (int32_t)work->graph.ops.count; o = starting[o].end) {
        if (starting[o].bands == 1)
            npu_workload_add(scope, banded, npu_band_op(&state, o), work->epochs.items[o]);
        else
            npu_cut_run(&state, banded, &starting[o]);
    }
    npu_workload_trim(scope, banded);
    return true;
}
