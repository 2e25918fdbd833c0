/* Moves the elements of a walk between the OCM and the LRM. Ranges are already checked. */
#ifndef NPU_SIM_DATAPATH_FLOW_H
#define NPU_SIM_DATAPATH_FLOW_H

#include "sim/datapath/storage.h"

typedef struct {
    npu_walk walk;
    bool drain;
    uint32_t lrm_address, lrm_pitch;
    bool indexed;
    uint32_t index_address, index_limit;
    int32_t index_stride;
} npu_flow;

/* Fails only if an index leads outside the OCM. Changes the walk. */
npu_status npu_flow_run(npu_storage *storage, npu_flow *flow, npu_error *err);

/* Puts each group's inner elements at `address` of storage->tables: in the group's first `lanes`
 * PEs, or with 0, in the PE that has the group's number. */
void npu_flow_table(npu_storage *storage, const npu_walk *walk, uint32_t lanes, uint32_t address);

/* Returns the elements of lines of the inner space as one run: where they lie in the OCM, if they
 * are such a run and `may_borrow`, or else copied to `run`. */
uint8_t *npu_flow_gather(const npu_storage *storage, const npu_walk *walk, const npu_line *lines,
                         size_t line_count, const npu_place *item, uint8_t *run, bool may_borrow);

/* The PEs that repeat `j` of a walk would reach, as a multicast. */
static inline npu_multicast npu_walk_multicast(const npu_walk *walk, uint32_t j)
{
    return (npu_multicast){.lane_bits = (uint8_t)walk->lane_bits,
                           .lanes = (uint16_t)npu_walk_lanes(walk, j),
                           .groups = (uint16_t)walk->groups.count};
}

#endif
