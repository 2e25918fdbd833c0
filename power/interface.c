#include "power/interface.h"

static double peak_gbps(const npu_dram *device)
{
    return (double)(device->mtps * device->bus_bits) / 8000;
}

npu_interface npu_interface_of(const npu_hw *hw, const npu_coefficients *c)
{
    /* A fixed bandwidth is priced as so much LPDDR5, in fractions of a channel. */
    const npu_dram *device = npu_hw_has_dram(hw) ? &hw->dram : npu_dram_preset("lpddr5-6400");
    double gbps =
        npu_hw_peak_gbps(hw, false) + (npu_hw_shares_bus(hw) ? 0 : npu_hw_peak_gbps(hw, true));
    double channels = gbps / peak_gbps(device);
    double phy_mm2 = channels * (double)device->bus_bits * NPU_VALUE(c, phy_mm2_per_pin) +
                     gbps * NPU_VALUE(c, phy_mm2_per_gbps);
    if (device->stacked)
        phy_mm2 *= NPU_VALUE(c, stacked_phy_ratio);

    /* Each request that may be queued or in flight has a buffer. */
    int64_t in_flight = 2 * hw->ext_requests_in_flight + hw->icache_prefetch_lines;
    double requests = channels * 2 * (double)device->queue_requests +
                      (double)(hw->structure.num_cores * in_flight);
    double um2 = channels * NPU_VALUE(c, controller_um2) * NPU_NODE_VALUE(c, hw, logic_area_ratio) +
                 requests * 8 * NPU_EXT_REQUEST_BYTES * NPU_NODE_VALUE(c, hw, sram_cell_um2) *
                     NPU_VALUE(c, lrm_macro_ratio);

    double refresh_mw = channels * NPU_VALUE(c, refresh_mw_per_channel);
    return (npu_interface){.mm2 = phy_mm2 + 1e-6 * um2 * NPU_VALUE(c, layout_ratio),
                           .standby_mw = gbps * NPU_VALUE(c, standby_mw_per_gbps) + refresh_mw,
                           .refresh_mw = refresh_mw};
}
