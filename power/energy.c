/* Energy and power of a run or a part of one. */
#include "power/power.h"

#include <math.h>

#define MJ_PER_PJ 1e-9

const char *npu_energy_component_name(npu_energy_component component)
{
    static const char *const names[NPU_ENERGY_COMPONENTS] = {
        "mac", "alu",     "registers", "lrm",   "links",
        "ocm", "control", "external",  "clock", "leakage"};
    return names[component];
}

npu_energy npu_activity_energy(const npu_power_model *model, const npu_activity *activity,
                               uint64_t core_cycles)
{
    double pj[NPU_ENERGY_COMPONENTS];
#pragma GCC unroll 16
    for (int component = 0; component < NPU_ENERGY_COMPONENTS; component++)
        pj[component] = model->core_cycle_pj[component] * (double)core_cycles;
    for (int counter = 0; counter < NPU_COUNTERS; counter++) {
        if (!activity->count[counter])
            continue;
        double count = (double)activity->count[counter];
#pragma GCC unroll 16
        for (int component = 0; component < NPU_ENERGY_COMPONENTS; component++)
            pj[component] += model->count_pj[counter][component] * count;
    }
    npu_energy energy = {0};
#pragma GCC unroll 16
    for (int component = 0; component < NPU_ENERGY_COMPONENTS; component++) {
        energy.mj[component] = pj[component] * MJ_PER_PJ;
        if (component != NPU_ENERGY_EXTERNAL)
            energy.chip_mj += energy.mj[component];
    }
    energy.total_mj = energy.chip_mj + energy.mj[NPU_ENERGY_EXTERNAL];
    return energy;
}

npu_energy npu_region_energy(const npu_power_model *model, const npu_region_profile *region)
{
    uint64_t cycles = 0;
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        cycles += region->cycles[cause];
    return npu_activity_energy(model, &region->activity, cycles);
}

uint64_t npu_bin_cycles(const npu_profile *profile, size_t bin)
{
    uint64_t left = profile->cycles - bin * profile->bin_cycles;
    return left < profile->bin_cycles ? left : profile->bin_cycles;
}

npu_energy npu_bin_energy(const npu_power_model *model, const npu_profile *profile, size_t bin)
{
    return npu_activity_energy(model, &profile->bins[bin],
                               npu_bin_cycles(profile, bin) * profile->core_count);
}

npu_energy npu_run_energy(const npu_power_model *model, const npu_profile *profile)
{
    npu_activity total = {0};
    for (size_t i = 0; i < profile->core_count * profile->region_count; i++)
        for (int counter = 0; counter < NPU_COUNTERS; counter++)
            total.count[counter] += profile->regions[i].activity.count[counter];
    return npu_activity_energy(model, &total, profile->cycles * profile->core_count);
}

static double seconds(const npu_power_model *model, uint64_t cycles)
{
    return (double)cycles / (model->clock_ghz * 1e9);
}

double npu_power_mw(const npu_power_model *model, double energy_mj, uint64_t cycles)
{
    return cycles ? energy_mj / seconds(model, cycles) : 0;
}

double npu_peak_power_mw(const npu_power_model *model, const npu_profile *profile)
{
    double peak = npu_power_mw(model, npu_run_energy(model, profile).total_mj, profile->cycles);
    for (size_t bin = 0; bin < profile->bin_count; bin++)
        peak = fmax(peak, npu_power_mw(model, npu_bin_energy(model, profile, bin).total_mj,
                                       npu_bin_cycles(profile, bin)));
    return peak;
}
