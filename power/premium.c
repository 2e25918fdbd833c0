#include "power/premium.h"

#include <math.h>

/* 1 for twice as fast as usual. Most of a unit is needed however slow it is, so that saves little.
 */
static double haste(int64_t usual_cycles, int64_t cycles)
{
    double gain = (double)usual_cycles / (double)cycles - 1;
    return gain > 0 ? gain : gain / 10;
}

/* Gates grow to meet a clock above the nominal one, ever faster up to the end of the curve. */
static double closure_premium(const npu_hw *hw, const npu_coefficients *c)
{
    double over = hw->clock_ghz / NPU_NODE_VALUE(c, hw, nominal_ghz) - 1;
    double range = NPU_VALUE(c, curve_max_clock_ratio) - 1;
    double way = over <= 0 ? 0 : over >= range ? 1 : over / range;
    return 1 + NPU_VALUE(c, closure_area_fraction) * way * way;
}

static double gating_premium(const npu_hw *hw, const npu_coefficients *c)
{
    const double usual_wake_ns = 10000;
    if (!hw->power_gating)
        return 1;
    return 1 + NPU_VALUE(c, switch_area_fraction) +
           NPU_VALUE(c, fast_wake_area_fraction) * sqrt(usual_wake_ns / hw->wake_ns);
}

npu_premiums npu_area_premiums(const npu_hw *hw, const npu_coefficients *c)
{
    const npu_latencies usual = npu_hw_default().latencies, *given = &hw->latencies;
    double arithmetic = haste(usual.multiply_latency, given->multiply_latency) +
                        haste(usual.float_latency, given->float_latency);
    double alu = arithmetic + haste(usual.pe_divide_cycles, given->pe_divide_cycles) +
                 haste(usual.pe_special_cycles, given->pe_special_cycles) +
                 haste(usual.pe_alu_cycles, given->pe_alu_cycles);
    double control = arithmetic + haste(usual.pipeline_stages, given->pipeline_stages) +
                     haste(usual.branch_penalty + 1, given->branch_penalty + 1) +
                     haste(usual.load_latency, given->load_latency) +
                     haste(usual.divide_latency, given->divide_latency);
    double ocm = haste(npu_ocm_latency_for(hw->structure.ocm_bytes), given->ocm_latency);
    return (npu_premiums){.logic = closure_premium(hw, c) * gating_premium(hw, c),
                          .sram = gating_premium(hw, c),
                          .alu = 1 + NPU_VALUE(c, fast_unit_area_fraction) * alu,
                          .control = 1 + NPU_VALUE(c, fast_unit_area_fraction) * control,
                          .ocm = 1 + NPU_VALUE(c, fast_ocm_area_fraction) * ocm};
}
