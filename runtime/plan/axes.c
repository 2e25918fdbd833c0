#include "runtime/plan/axes.h"

#include "base/math.h"

/* One sample at a time, and then more. */
static bool other_passes(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    recipe->passes = recipe->passes == 1 ? origin->batch_size : recipe->passes - 1;
    while (origin->batch_size % recipe->passes)
        recipe->passes--;
    return recipe->passes > 1;
}

/* 1, 2, 3, 4, 6, 8, 12, and all but one. */
static bool fewer_cores(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    int64_t *cores = &recipe->structure.num_cores, all = origin->recipe.structure.num_cores;
    if (*cores == all - 1 || all == 1)
        return false;
    *cores = *cores == all
                 ? 1
                 : npu_min(all - 1, *cores + npu_max(1, (1LL << npu_log2((uint64_t)*cores)) / 2));
    recipe->passes = origin->recipe.passes;
    if (origin->batch_size % *cores == 0 && origin->batch_size / recipe->passes % *cores)
        recipe->passes = origin->batch_size / *cores; /* a sample for each */
    npu_hw smaller = *origin->hw;
    smaller.structure.num_cores = *cores;
    recipe->bandwidth = npu_full_recipe(&smaller).bandwidth;
    return true;
}

/* With whole samples for each, cores exchange nothing. */
static bool divides_batch(const npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    return origin->batch_size / recipe->passes % recipe->structure.num_cores == 0;
}

static bool scale_bandwidth(npu_bandwidth *bandwidth, double factor)
{
    enum { MOST_BYTES = 1 << 14 };
    bandwidth->read *= factor;
    bandwidth->write *= factor;
    return factor < 1 ? bandwidth->read >= 1 : bandwidth->read <= MOST_BYTES;
}

static bool less_bandwidth(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    (void)origin;
    return scale_bandwidth(&recipe->bandwidth, 0.5);
}

static bool more_bandwidth(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    (void)origin;
    return scale_bandwidth(&recipe->bandwidth, 2);
}

/* To the power of two below. */
static bool shrink(int64_t *value, int64_t from, const char *key)
{
    *value = 1LL << npu_log2((uint64_t)npu_min(*value, from) - 1);
    return (double)*value >= npu_hw_find(key)->min;
}

static bool less_ocm(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    return shrink(&recipe->structure.ocm_bytes, origin->least_ocm_bytes, "ocm_size");
}

/* The search for a mapping already tries less of the LRM, but by estimate. Its errors show only in
 * a short run, which has few kernels to average them. */
static bool less_lrm(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    enum { SHORT_RUN_CYCLES = 100000 };
    return origin->busy_cycles < SHORT_RUN_CYCLES &&
           shrink(&recipe->structure.lrm_bytes, origin->recipe.structure.lrm_bytes, "lrm_size");
}

static bool fewer_macs(npu_plan_recipe *recipe, const npu_plan_origin *origin)
{
    return shrink(&recipe->structure.macs_per_pe, origin->recipe.structure.macs_per_pe,
                  "macs_per_pe");
}

const npu_plan_axis npu_plan_axes[] = {
    {other_passes, .doubt = 1.04, .patience = 1, .starts_afar = true},
    {fewer_cores, .doubt = 1.05, .patience = 2, .starts_afar = true, .is_likely = divides_batch},
    {less_ocm, .doubt = 1.02, .patience = 1, .passes_repeats = true},
    {less_bandwidth, .doubt = 1.01, .patience = 1},
    {more_bandwidth, .doubt = 1.0, .patience = 1},
    {less_lrm, .doubt = 1.01, .patience = 1, .is_unforeseen = true},
    {fewer_macs, .doubt = 1.01, .patience = 1, .passes_repeats = true, .is_unforeseen = true},
};
const size_t npu_plan_axis_count = NPU_COUNT(npu_plan_axes);
