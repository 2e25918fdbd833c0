#include "hw/bound.h"

#include <math.h>

#include "hw/bandwidth.h"

double npu_peak_macs(const npu_structure *structure, npu_dtype type)
{
    int bytes = npu_dtype_bytes(type);
    int64_t per_pe = bytes == 1 || bytes == 2 ? structure->macs_per_pe / bytes : 1;
    return (double)(npu_pe_count(structure) * per_pe);
}

npu_bound npu_bound_of(const npu_hw *hw, int64_t cores, const npu_region_info *regions,
                       size_t count)
{
    const npu_structure *structure = &hw->structure;
    double stepping = 0, operations = 0, read = 0, written = 0, on_bus = 0;
    for (const npu_region_info *region = regions; region < regions + count; region++) {
        stepping += (double)region->macs / npu_peak_macs(structure, region->precision);
        operations += (double)region->least.lane_operations;
        on_bus += (double)region->least.bus_bytes;
        read += (double)region->compulsory_bytes;
        written += (double)region->least.written_bytes;
    }
    npu_bandwidth bandwidth = npu_bandwidth_of(hw);
    return (npu_bound){.macs = stepping / (double)cores,
                       .lanes = operations / (double)(cores * npu_pe_count(structure)),
                       .ocm_bus = on_bus / (double)(cores * npu_ocm_port_bytes(structure)),
                       .external = npu_transfer_cycles(&bandwidth, cores, read, written)};
}

double npu_bound_cycles(npu_bound bound)
{
    return fmax(bound.macs + bound.lanes, fmax(bound.ocm_bus, bound.external));
}

const char *npu_bound_name(npu_bound bound)
{
    double cycles = npu_bound_cycles(bound);
    return cycles == 0                ? "none"
           : cycles == bound.external ? "external"
           : cycles == bound.ocm_bus  ? "ocm_bus"
           : bound.macs < bound.lanes ? "lanes"
                                      : "mac";
}
