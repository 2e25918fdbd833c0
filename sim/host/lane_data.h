/* The data of lane instructions. Each task takes the npu_array_data of one share, and an order. */
#ifndef NPU_SIM_HOST_LANE_DATA_H
#define NPU_SIM_HOST_LANE_DATA_H

#include "sim/host/crew.h"
#include "sim/host/storage.h"

typedef struct {
    npu_insn insn;
    npu_broadcast broadcast;
    int32_t quantize_zero;
    uint32_t address; /* in the LRM, where all PEs use one */
} npu_lane_order;

/* No value may cross from one share to another. */
npu_share_task npu_lane_compute_task;
/* Looks for a PE in which the instruction traps, and leaves the answer in the storage. */
npu_share_task npu_lane_trap_task;
/* A load or store at one address, which is checked. */
npu_share_task npu_lane_row_task;
/* One with an address for each PE. The first task puts those in NPU_ROW_ADDRESS and sums them up in
 * the storage, for them to be checked before the second. */
npu_share_task npu_lane_address_task;
npu_share_task npu_lane_scattered_task;

#endif
