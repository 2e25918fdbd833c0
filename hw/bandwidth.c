#include "hw/bandwidth.h"

#include <math.h>

npu_bandwidth npu_bandwidth_of(const npu_hw *hw)
{
    double latency = hw->ext_latency_ns * hw->clock_ghz;
    return (npu_bandwidth){
        .read = npu_hw_sustained_gbps(hw, false) / hw->clock_ghz,
        .write = npu_hw_sustained_gbps(hw, true) / hw->clock_ghz,
        .each_core = (double)(hw->ext_requests_in_flight * NPU_EXT_REQUEST_BYTES) / latency,
        .latency = latency,
        .is_shared = npu_hw_shares_bus(hw)};
}

double npu_transfer_cycles(const npu_bandwidth *bandwidth, int64_t cores, double read,
                           double written)
{
    double reading = read / bandwidth->read, writing = written / bandwidth->write;
    return fmax(bandwidth->is_shared ? reading + writing : fmax(reading, writing),
                fmax(read, written) / bandwidth->each_core / (double)cores);
}
