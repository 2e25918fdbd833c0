/* External memory as the planner and the bounds see it: in bytes and cycles. */
#ifndef NPU_HW_BANDWIDTH_H
#define NPU_HW_BANDWIDTH_H

#include "hw/hw.h"

typedef struct {
    double read, write; /* bytes a cycle, for all cores together */
    double each_core;   /* in each direction, by its requests in flight */
    double latency;
    bool is_shared; /* by the two directions */
} npu_bandwidth;

npu_bandwidth npu_bandwidth_of(const npu_hw *hw);

/* The least cycles in which so many cores move these bytes between them. */
double npu_transfer_cycles(const npu_bandwidth *bandwidth, int64_t cores, double read,
                           double written);

#endif
