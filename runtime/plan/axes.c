#include "runtime/plan/axes.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/forecast.h"

#define SHORT_RUN_CYCLES 4e4
/* Of the run. Less is not worth the spills that would spare it. */
#define RELOADING_SHARE 0.05
/* No plan for less bandwidth makes up for so much. */
#define STARVED 1.02

/* A plan for half the bandwidth is the first plan of memory that has up to this share of it. */
static bool needs_bandwidth(const npu_plan *plan, const npu_hw *hw, double forecast)
{
    npu_bandwidth less = npu_bandwidth_of(hw);
    double share = fmin(1, plan->recipe.bandwidth.read * M_SQRT1_2 / less.read);
    less.read *= share;
    less.write *= share;
    return npu_forecast(plan, less) > STARVED * forecast;
}

static bool is_crowded(const npu_plan *plan, const npu_hw *hw, double forecast)
{
    return plan->resident_bytes > plan->recipe.structure.ocm_bytes / 4 &&
           plan->reloaded_bytes / npu_bandwidth_of(hw).read > RELOADING_SHARE * forecast;
}

static bool has_narrow_macs(const npu_ir_graph *graph)
{
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if ((op->kind == NPU_IR_CONTRACT || op->kind == NPU_IR_ATTEND) &&
            npu_dtype_bytes(graph->buffers.items[op->inputs[0].buffer].type) < 4)
            return true;
    return false;
}

npu_plan_origin npu_origin_of(const npu_plan *plan, const npu_hw *hw, double forecast)
{
    return (npu_plan_origin){plan->recipe,
                             hw,
                             plan->graph->batch_size,
                             plan->least_ocm_bytes,
                             plan->resident_bytes,
                             .outgrows_ocm =
                                 plan->cores->min_ocm_bytes > plan->recipe.structure.ocm_bytes,
                             .is_crowded = is_crowded(plan, hw, forecast),
                             .is_short = fmax(plan->busy_cycles, forecast / 2) < SHORT_RUN_CYCLES,
                             .needs_bandwidth = needs_bandwidth(plan, hw, forecast),
                             .has_narrow_macs = has_narrow_macs(plan->graph)};
}

/* The least divisor of the batch that is above `least`, or 0. */
static int64_t divisor_above(int64_t batch_size, int64_t least)
{
    for (int64_t divisor = least + 1; divisor <= batch_size; divisor++)
        if (batch_size % divisor == 0)
            return divisor;
    return 0;
}

/* Where tensors outgrow the OCM, one sample at a time and then ever twice as many. Else only the
 * next smaller batch, and the whole. */
static bool other_passes(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    if (!origin->outgrows_ocm) {
        int64_t more = divisor_above(origin->batch_size, recipe->passes);
        recipe->passes = n == 0 && more ? more : 1;
        return n < 2;
    }
    int64_t samples = 1;
    for (; n > 0 && samples; n--)
        samples = divisor_above(origin->batch_size, 2 * samples - 1);
    recipe->passes = samples ? origin->batch_size / samples : 0;
    return samples;
}

/* 1, 2, 3, 4, 6, 8, 12, and all but one. */
static bool fewer_cores(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    int64_t cores = 1, all = origin->recipe.structure.num_cores;
    for (; n > 0 && cores < all - 1; n--)
        cores = npu_min(all - 1, cores + npu_max(1, (1LL << npu_log2((uint64_t)cores)) / 2));
    recipe->structure.num_cores = cores;
    if (origin->batch_size % cores == 0 && origin->batch_size / recipe->passes % cores)
        recipe->passes = origin->batch_size / cores; /* a sample for each */
    npu_hw smaller = *origin->hw;
    smaller.structure.num_cores = cores;
    /* It starts afresh, as hardware with only those would. */
    recipe->bandwidth = npu_full_recipe(&smaller).bandwidth;
    recipe->overlaps = (npu_overlaps){0};
    recipe->assembles = NPU_UNDECIDED;
    return n == 0 && cores < all;
}

/* With whole samples for each, cores exchange nothing. */
static bool divides_batch(const npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    return origin->batch_size / recipe->passes % recipe->structure.num_cores == 0;
}

static bool reverse(npu_decision *decision)
{
    bool came_up = *decision != NPU_UNDECIDED;
    *decision = *decision == NPU_NO ? NPU_YES : NPU_NO;
    return came_up;
}

static bool other_loads(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    (void)origin;
    return n == 0 && reverse(&recipe->overlaps.loads);
}

static bool other_stores(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    (void)origin;
    return n == 0 && reverse(&recipe->overlaps.stores);
}

static bool other_assembly(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    (void)origin;
    return n == 0 && reverse(&recipe->assembles);
}

/* What leaves the OCM makes room for larger blocks. */
static bool fewer_residents(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    recipe->tensor_bytes = origin->resident_bytes / 3 * 2;
    return n == 0 && origin->is_crowded;
}

static bool less_bandwidth(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    recipe->bandwidth.read /= 2;
    recipe->bandwidth.write /= 2;
    return n == 0 && !origin->needs_bandwidth && recipe->bandwidth.read >= 1;
}

/* To the power of two below. */
static bool shrink(int64_t *value, int64_t from, const char *key)
{
    *value = 1LL << npu_log2((uint64_t)npu_max(2, npu_min(*value, from)) - 1);
    return (double)*value >= npu_hw_find(key)->min;
}

/* A short run does not gain by spilling. */
static bool less_ocm(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    return n == 0 && shrink(&recipe->structure.ocm_bytes, origin->least_ocm_bytes, "ocm_size") &&
           (!origin->is_short || origin->outgrows_ocm ||
            recipe->structure.ocm_bytes > origin->resident_bytes);
}

/* The search for a mapping already tries less of the LRM, but by estimate. */
static bool less_lrm(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    return n == 0 && origin->is_short &&
           shrink(&recipe->structure.lrm_bytes, INT64_MAX, "lrm_size");
}

static bool fewer_macs(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n)
{
    return n == 0 && origin->has_narrow_macs &&
           shrink(&recipe->structure.macs_per_pe, INT64_MAX, "macs_per_pe");
}

const npu_plan_axis npu_plan_axes[] = {
    {other_passes, .doubt = 1.04, .patience = 1, .reshapes_kernels = true},
    {fewer_cores, .doubt = 1.05, .patience = 2, .reshapes_kernels = true,
     .is_likely = divides_batch},
    {other_loads, .doubt = 1.03, .reshapes_kernels = true},
    {other_stores, .doubt = 1.01},
    {other_assembly, .doubt = 1.03, .reshapes_kernels = true},
    {fewer_residents, .doubt = 0.998},
    {less_ocm, .doubt = 0.998},
    {less_bandwidth, .doubt = 0.998, .leads_nowhere = true},
    {less_lrm, .doubt = 0.998, .leads_nowhere = true, .is_unforeseen = true},
    {fewer_macs, .doubt = 0.998, .leads_nowhere = true, .is_unforeseen = true},
};
const size_t npu_plan_axis_count = NPU_COUNT(npu_plan_axes);
