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

double npu_request_limit_gbps(const npu_hw *hw, int64_t cores)
{
    return npu_bandwidth_of(hw).each_core * (double)cores * hw->clock_ghz;
}

npu_transfer_roofs npu_transfer_roofs_of(const npu_bandwidth *bandwidth, int64_t cores, double read,
                                         double written)
{
    npu_transfer_roofs roofs = {read / bandwidth->read, written / bandwidth->write,
                                fmax(read, written) / bandwidth->each_core / (double)cores};
    if (bandwidth->is_shared)
        *(read >= written ? &roofs.read : &roofs.write) = roofs.read + roofs.write;
    return roofs;
}

double npu_transfer_cycles(const npu_bandwidth *bandwidth, int64_t cores, double read,
                           double written)
{
    npu_transfer_roofs roofs = npu_transfer_roofs_of(bandwidth, cores, read, written);
    return fmax(fmax(roofs.read, roofs.write), roofs.requests);
}
