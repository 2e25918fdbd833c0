#include "sim/lockstep/print.h"

static void print(const npu_core *core, uint32_t pe, uint32_t offset, uint32_t size)
{
    const npu_lrm *lrm = npu_datapath_lrm(core->datapath);
    char text[256];
    while (size && core->console.write) {
        size_t length = 0;
        for (; size && length < sizeof text; size--)
            text[length++] = (char)*npu_lrm_at(lrm, pe, offset++);
        core->console.write(core->console.user, NPU_STANDARD_OUTPUT, text, length);
    }
}

npu_status npu_wave_system_call(npu_lockstep *wave, npu_error *err)
{
    const npu_lanes *lanes = &wave->core->lanes;
    const npu_lane_set *active = wave->paths.current.lanes;
    uint32_t *pes = npu_wave_words(wave, NPU_ROW_LANES);
    uint32_t *results = npu_lanes_row(lanes, NPU_A0);
    npu_set_list(pes, active);
    for (const uint32_t *pe = pes; pe < pes + active->count; pe++) {
        uint32_t offset = npu_lanes_row(lanes, NPU_A1)[*pe] - NPU_LRM_WINDOW;
        uint32_t size = npu_lanes_row(lanes, NPU_A2)[*pe];
        if (npu_lanes_row(lanes, NPU_A7)[*pe] != NPU_LINUX_WRITE ||
            results[*pe] != NPU_STANDARD_OUTPUT ||
            (int64_t)offset + size > lanes->structure.lrm_bytes)
            return npu_fail(err, NPU_ERR_FAULT,
                            "%s: a work-item's only system call is write, from its private memory "
                            "to standard output",
                            npu_wave_blame(wave, *pe).text);
        print(wave->core, *pe, offset, size);
        results[*pe] = size;
    }
    return NPU_OK;
}
