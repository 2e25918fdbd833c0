/* What a chip draws where it does nothing: in unused units, and between runs. */
#include <math.h>

#include "power/power.h"

static bool uses_array(const npu_profile *profile, size_t core)
{
    for (size_t i = 0; i < profile->region_count; i++) {
        const uint64_t *count = profile->regions[core * profile->region_count + i].activity.count;
        if (count[NPU_COUNT_PE_CYCLES] || count[NPU_COUNT_LRM_BYTES])
            return true;
    }
    return false;
}

/* Only compiled models say how much they use, so 0 stands for all. */
static double unused_bytes(int64_t size, uint64_t used)
{
    return used ? fmax(0, (double)size - (double)used) : 0;
}

void npu_gate_unused(npu_power_model *model, const npu_hw *hw, const npu_compile_summary *uses,
                     const npu_profile *profile)
{
    if (!hw->power_gating)
        return;
    const npu_structure *structure = &hw->structure;
    const npu_gating *gating = &model->gating;
    double bytes =
        unused_bytes(structure->ocm_bytes, uses->max_ocm_bytes) +
        unused_bytes(structure->lrm_bytes, uses->max_lrm_bytes) * (double)npu_pe_count(structure);
    double off_mw = bytes * gating->sram_mw_per_byte;
    for (size_t core = 0; core < profile->core_count; core++)
        if (!uses_array(profile, core))
            off_mw += gating->array_mw / (double)model->cores;
    model->core_cycle_pj[NPU_ENERGY_LEAKAGE] =
        (model->leakage_mw / (double)model->cores - off_mw * (1 - gating->off_fraction)) /
        model->clock_ghz;
}

npu_idle npu_idle_power(const npu_power_model *model, uint64_t retained_ocm_bytes)
{
    const npu_gating *gating = &model->gating;
    double awake_mw = model->leakage_mw / (double)model->cores;
    if (gating->wake_ns == 0)
        return (npu_idle){.core_mw = awake_mw, .external_mw = model->standby_mw};
    double retained_mw = (double)retained_ocm_bytes * gating->sram_mw_per_byte;
    return (npu_idle){.core_mw = (awake_mw - retained_mw) * gating->off_fraction +
                                 retained_mw * gating->retention_fraction,
                      .external_mw = model->refresh_mw,
                      .wake_mj = gating->wake_mj,
                      .wake_ns = gating->wake_ns};
}

npu_duty npu_duty_at_rate(const npu_power_model *model, const npu_energy *run, uint64_t cycles,
                          double runs_per_second, uint64_t retained_ocm_bytes)
{
    double duty_cycle = (double)cycles / (model->clock_ghz * 1e9) * runs_per_second;
    double busy = fmin(duty_cycle, 1), cores = (double)model->cores;
    double chip_mw = (1 - busy) * model->leakage_mw, external_mw = (1 - busy) * model->standby_mw;

    /* A core that is waking leaks as one that is awake. */
    npu_idle idle = npu_idle_power(model, retained_ocm_bytes);
    double asleep = 1 - busy - 1e-9 * idle.wake_ns * runs_per_second;
    double chip_saving_mw = asleep * (model->leakage_mw - cores * idle.core_mw) -
                            cores * idle.wake_mj * runs_per_second;
    double external_saving_mw = asleep * (model->standby_mw - idle.external_mw);
    if (asleep > 0 && chip_saving_mw + external_saving_mw > 0) {
        chip_mw -= chip_saving_mw;
        external_mw -= external_saving_mw;
    }
    return (npu_duty){.duty_cycle = duty_cycle,
                      .power_mw =
                          busy * npu_power_mw(model, run->total_mj, cycles) + chip_mw + external_mw,
                      .chip_power_mw = busy * npu_power_mw(model, run->chip_mj, cycles) + chip_mw};
}
