/* The data of `fill` and `drain`. Ranges are already checked, and some item is active. */
#ifndef NPU_SIM_DATAPATH_FLOW_H
#define NPU_SIM_DATAPATH_FLOW_H

#include "sim/datapath/mover.h"

/* Fails only if an index leads outside the OCM. Changes the walk. */
npu_status npu_flow_run(npu_storage *storage, npu_flow *flow, npu_error *err);

/* The PEs that repeat `j` of a walk would reach, as a multicast. */
static inline npu_multicast npu_walk_multicast(const npu_walk *walk, uint32_t j)
{
    return (npu_multicast){.lane_bits = (uint8_t)walk->lane_bits,
                           .lanes = (uint16_t)npu_walk_lanes(walk, j),
                           .groups = (uint16_t)walk->groups.count};
}

#endif
