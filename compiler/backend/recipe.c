#include "compiler/backend/recipe.h"

#include <math.h>
#include <string.h>

static double nearest_power_of_two(double value)
{
    int exponent;
    return frexp(value, &exponent) < M_SQRT1_2 ? ldexp(1, exponent - 1) : ldexp(1, exponent);
}

/* Only an exchange between cores heeds the latency. */
npu_plan_recipe npu_full_recipe(const npu_hw *hw)
{
    npu_bandwidth real = npu_bandwidth_of(hw);
    double each_core = fmin(real.each_core, (double)npu_ocm_port_bytes(&hw->structure));
    double most = each_core * (double)hw->structure.num_cores;
    return (npu_plan_recipe){
        hw->structure,
        {.read = nearest_power_of_two(fmin(real.read, most)),
         .write = nearest_power_of_two(fmin(real.write, most)),
         .each_core = INFINITY,
         .latency = hw->structure.num_cores > 1 ? nearest_power_of_two(real.latency + 1) : 0,
         .is_shared = real.is_shared},
        .passes = 1};
}

bool npu_same_recipe(const npu_plan_recipe *a, const npu_plan_recipe *b)
{
    const npu_bandwidth *x = &a->bandwidth, *y = &b->bandwidth;
    return memcmp(&a->structure, &b->structure, sizeof a->structure) == 0 && x->read == y->read &&
           x->write == y->write && x->latency == y->latency && x->is_shared == y->is_shared &&
           a->passes == b->passes && a->overlaps.loads == b->overlaps.loads &&
           a->overlaps.stores == b->overlaps.stores && a->assembles == b->assembles &&
           a->tensor_bytes == b->tensor_bytes;
}
