#include "runs/executed_macs.h"

#include "base/math.h"

/* In the order of their counters. */
static const npu_dtype types[] = {NPU_I8, NPU_I16, NPU_F16, NPU_BF16, NPU_F32};

/* Over regions [first, end) of every core. Leaves the precision alone if there are none. */
static uint64_t count_macs(npu_dtype *precision, const npu_profile *profile, size_t first,
                           size_t end)
{
    uint64_t total = 0, most = 0;
    for (size_t type = 0; type < NPU_COUNT(types); type++) {
        uint64_t macs = 0;
        for (size_t core = 0; core < profile->core_count; core++)
            for (size_t i = first; i < end; i++)
                macs += profile->regions[core * profile->region_count + i]
                            .activity.count[NPU_COUNT_MAC_INT8 + type];
        total += macs;
        if (macs > most) {
            most = macs;
            *precision = types[type];
        }
    }
    return total;
}

static bool has_run(const npu_profile *profile, size_t region)
{
    for (size_t core = 0; core < profile->core_count; core++)
        for (int cause = 0; cause < NPU_CAUSES; cause++)
            if (profile->regions[core * profile->region_count + region].cycles[cause])
                return true;
    return false;
}

npu_program_info npu_with_executed_macs(npu_scope *scope, npu_program_info info,
                                        const npu_profile *profile)
{
    bool is_model = false;
    for (size_t i = 0; i < info.region_count; i++)
        is_model |= info.regions[i].node_count || info.regions[i].macs;
    npu_region_info *regions = npu_copy(scope, info.regions, info.region_count, sizeof *regions);
    for (size_t i = 0; i < info.region_count; i++) {
        if (is_model && !regions[i].work_varies)
            continue;
        info.summary.network_macs -= regions[i].macs;
        regions[i].macs = count_macs(&regions[i].precision, profile, i, i + 1);
        info.summary.network_macs += regions[i].macs;
        if (!has_run(profile, i)) {
            regions[i].compulsory_bytes = 0;
            regions[i].least = (npu_least_work){0};
        }
    }
    info.regions = regions;
    if (!is_model)
        info.summary.network_macs = count_macs(&info.precision, profile, 0, info.region_count);
    return info;
}
