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

/* The most that so many cores' requests in flight allow in each direction, by Little's law. */
double npu_request_limit_gbps(const npu_hw *hw, int64_t cores);

/* The cycles that each limit alone would take. A shared bus must carry both directions, which
 * counts against the one with more bytes. */
typedef struct {
    double read, write, requests;
} npu_transfer_roofs;

npu_transfer_roofs npu_transfer_roofs_of(const npu_bandwidth *bandwidth, int64_t cores, double read,
                                         double written);

/* The least cycles in which so many cores move these bytes between them. */
double npu_transfer_cycles(const npu_bandwidth *bandwidth, int64_t cores, double read,
                           double written);

#endif
