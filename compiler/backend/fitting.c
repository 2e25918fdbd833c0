#include "compiler/backend/fitting.h"

#include <math.h>

#include "base/math.h"
#include "base/scratch.h"
#include "compiler/backend/banding.h"

/* The first round cuts a batch into samples, and the second a sample into rows. */
enum { ROUNDS = 2 };
/* Spills that differ by this part are alike. */
enum { SAME_SPILL = 1000 };

/* Ever more careful: the share of the room that bands count on, and the ops that may work while an
 * input arrives. */
static const struct {
    double room;
    int overlap;
} TRIES[] = {{1, 12}, {0.8, 8}, {0.6, 5}};

typedef struct {
    npu_workload work;
    npu_placement placement;
} placed_work;

static double cycles_of(const placed_work *one, const npu_costs *costs)
{
    const npu_ir_graph *graph = &one->work.graph;
    double work = 0, bytes = 0;
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        work += npu_estimate_op(graph, op, costs);
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (!one->placement.homes[b].in_ocm)
            bytes += (double)one->placement.homes[b].traffic;
    return work + NPU_TRAFFIC_WEIGHT * npu_estimate_transfers(costs, bytes, 0);
}

/* Whether a band's own buffer spills, or one that did not before. */
static bool surprises(const placed_work *before, const placed_work *after)
{
    for (size_t b = 0; b < after->work.graph.buffers.count; b++)
        if (after->placement.homes[b].traffic && !after->placement.homes[b].in_ocm &&
            (b >= before->work.graph.buffers.count || before->placement.homes[b].in_ocm))
            return true;
    return false;
}

static bool band_once(npu_scope *scope, placed_work *best, const npu_costs *costs,
                      uint64_t spill_offset, npu_overlaps *overlaps, bool only_waits)
{
    const placed_work before = *best;
    double room = (double)costs->tensor_bytes;
    int64_t too_much = before.placement.spill_traffic;
    too_much += only_waits ? too_much / SAME_SPILL + 1 : 0;
    bool has_gained = false;
    for (size_t i = 0; i < NPU_COUNT(TRIES); i++) {
        placed_work tried;
        npu_band_limits limits = {(int64_t)(room * TRIES[i].room), TRIES[i].overlap, only_waits};
        if (!npu_band(scope, &tried.work, &before.work, &before.placement, costs, limits, overlaps))
            break;
        tried.placement = npu_place_buffers(scope, &tried.work.graph, costs->structure,
                                            costs->tensor_bytes, spill_offset);
        int64_t spill = tried.placement.spill_traffic;
        if (has_gained ? cycles_of(&tried, costs) < cycles_of(best, costs)
                       : !spill || spill < too_much) {
            *best = tried;
            has_gained = true;
        }
        if (has_gained && !surprises(&before, &tried))
            break;
    }
    return has_gained;
}

static placed_work copy_of(npu_scope *scope, placed_work one)
{
    npu_ir_graph *graph = &one.work.graph;
    NPU_COPY_ITEMS(scope, &graph->buffers);
    NPU_COPY_ITEMS(scope, &graph->ops);
    NPU_COPY_ITEMS(scope, &one.work.epochs);
    for (npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        op->inputs = npu_copy(scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    npu_placement *placed = &one.placement;
    placed->homes = npu_copy(scope, placed->homes, graph->buffers.count, sizeof *placed->homes);
    placed->resident_end =
        npu_copy(scope, placed->resident_end, graph->ops.count, sizeof *placed->resident_end);
    return one;
}

void npu_fit_by_bands(npu_scope *scope, npu_workload *work, npu_placement *placement,
                      const npu_costs *costs, uint64_t spill_offset, npu_overlaps *overlaps)
{
    placed_work best = {*work, *placement};
    npu_scratch tries = npu_scratch_begin(scope);
    int round = 0;
    while (round < ROUNDS &&
           band_once(scope, &best, costs, spill_offset, round ? NULL : overlaps, false))
        round++;
    /* Where bands spare no spill, they may still hide the wait for an input. */
    if (!round && overlaps && placement->spill_traffic)
        band_once(scope, &best, costs, spill_offset, overlaps, true);
    npu_scratch_leave(tries);
    if (best.placement.homes != placement->homes)
        best = copy_of(scope, best);
    npu_scratch_end(tries);
    *work = best.work;
    *placement = best.placement;
}
