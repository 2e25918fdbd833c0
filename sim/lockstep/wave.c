#include "sim/lockstep/wave.h"

#include "base/math.h"

void npu_wave_calculate(const npu_lockstep *wave, const npu_insn *insn, uint32_t *result,
                        const uint32_t *a, const uint32_t *b)
{
    const npu_lane_set *active = wave->paths.current.lanes;
    size_t first = (size_t)active->first * NPU_LANE_BLOCK;
    npu_lane_source sources[3] = {
        {(a ? a : npu_wave_source(wave, insn, 0)) + first, NPU_LANE_BLOCK},
        {(b ? b : npu_wave_source(wave, insn, 1)) + first, NPU_LANE_BLOCK},
        {npu_wave_source(wave, insn, 2) + first, NPU_LANE_BLOCK}};
    npu_lanes_calculate(wave->core->lanes.kernels, insn, npu_wave_rounding(insn), result + first,
                        sources, (size_t)active->end * NPU_LANE_BLOCK - first);
}

/* No mask is needed while every other lane has finished. */
uint32_t *npu_wave_staging(const npu_lockstep *wave, const npu_insn *insn)
{
    unsigned number = npu_result_register(insn);
    if (number && wave->paths.current.lanes->count == wave->unfinished)
        return npu_lanes_row(&wave->core->lanes, number);
    return npu_wave_words(wave, NPU_ROW_RESULT);
}

static npu_status check_stack(npu_lockstep *wave, const uint32_t *pointers, npu_error *err)
{
    const npu_lane_set *active = wave->paths.current.lanes;
    uint32_t lrm_bytes = (uint32_t)wave->core->lanes.structure.lrm_bytes;
    uint32_t lowest = wave->sets->range(pointers, active).least;
    int64_t bytes = (int64_t)NPU_LRM_WINDOW + lrm_bytes - lowest;
    wave->stack_bytes = (uint32_t)npu_max(wave->stack_bytes, bytes);
    if (bytes <= lrm_bytes)
        return NPU_OK;
    uint32_t lane = 0;
    while (!npu_set_has(active, lane) || pointers[lane] != lowest)
        lane++;
    return npu_fail(err, NPU_ERR_FAULT,
                    "%s: the stack outgrows the LRM: it needs at least %u bytes, and lrm_size is "
                    "%u; use less private memory, or a larger LRM",
                    npu_wave_blame(wave, lane).text, wave->stack_bytes, lrm_bytes);
}

npu_status npu_wave_commit(npu_lockstep *wave, const npu_insn *insn, const uint32_t *staging,
                           npu_error *err)
{
    unsigned number = npu_result_register(insn);
    uint32_t *target = npu_lanes_row(&wave->core->lanes, number);
    if (number && staging != target)
        wave->sets->commit(target, staging, wave->paths.current.lanes);
    return number == NPU_SP ? check_stack(wave, target, err) : NPU_OK;
}

static uint32_t group_id(const npu_lockstep *wave, uint32_t group, uint32_t dimension)
{
    for (uint32_t d = 0; d < dimension; d++)
        group /= wave->group_counts[d];
    return group % wave->group_counts[dimension];
}

static uint32_t group_origin(const npu_lockstep *wave, uint32_t group, uint32_t d)
{
    return wave->launch.offset[d] + group_id(wave, group, d) * wave->launch.local_size[d];
}

static void read_ids(const npu_lockstep *wave, uint32_t csr, uint32_t d, uint32_t *result)
{
    const uint32_t *local_ids = npu_wave_words(wave, NPU_ROW_LOCAL_ID + d);
    uint32_t items = wave->group_items;
    for (uint32_t group = wave->first_group; group < wave->first_group + wave->groups; group++) {
        if (csr == NPU_CSR_GROUP_ID) {
            npu_fill_words(result, items, group_id(wave, group, d));
        } else {
            uint32_t origin = csr == NPU_CSR_GLOBAL_ID ? group_origin(wave, group, d) : 0;
            for (uint32_t i = 0; i < items; i++)
                result[i] = origin + local_ids[i];
        }
        result += items;
    }
}

bool npu_wave_read_csr(const npu_lockstep *wave, uint32_t csr, uint32_t *result)
{
    const npu_launch_descriptor *launch = &wave->launch;
    uint32_t d = csr % 4, value = 0;
    if (d == NPU_RANGE_DIMS)
        return false;
    switch (csr - d) {
    case NPU_CSR_GLOBAL_ID:
    case NPU_CSR_LOCAL_ID:
    case NPU_CSR_GROUP_ID: read_ids(wave, csr - d, d, result); return true;
    case NPU_CSR_GLOBAL_SIZE: value = launch->global_size[d]; break;
    case NPU_CSR_LOCAL_SIZE: value = launch->local_size[d]; break;
    case NPU_CSR_GROUP_COUNT: value = wave->group_counts[d]; break;
    case NPU_CSR_GLOBAL_OFFSET: value = launch->offset[d]; break;
    case NPU_CSR_WORK_DIMS: value = launch->dims; break;
    default: return false;
    }
    npu_fill_words(result, wave->groups * wave->group_items, value);
    return csr - d != NPU_CSR_WORK_DIMS || d == 0;
}

npu_phrase npu_wave_item_name(const npu_lockstep *wave, uint32_t lane)
{
    uint32_t id[NPU_RANGE_DIMS];
    for (uint32_t d = 0; d < NPU_RANGE_DIMS; d++)
        id[d] = group_origin(wave, wave->first_group + lane / wave->group_items, d) +
                npu_wave_words(wave, NPU_ROW_LOCAL_ID + d)[lane];
    if (wave->launch.dims == 1)
        return npu_phrase_of("work-item %u on PE %u", id[0], lane);
    if (wave->launch.dims == 2)
        return npu_phrase_of("work-item (%u, %u) on PE %u", id[0], id[1], lane);
    return npu_phrase_of("work-item (%u, %u, %u) on PE %u", id[0], id[1], id[2], lane);
}

npu_phrase npu_wave_blame(npu_lockstep *wave, uint32_t lane)
{
    wave->blamed = lane;
    return npu_wave_item_name(wave, lane);
}
