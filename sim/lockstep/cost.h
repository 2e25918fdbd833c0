/* What a wave's access costs, by the rules of docs/timing.md. Each adds to the latest event. */
#ifndef NPU_SIM_LOCKSTEP_COST_H
#define NPU_SIM_LOCKSTEP_COST_H

#include "sim/lockstep/wave.h"

/* The lanes of one instruction that reach one memory. */
typedef struct {
    const uint32_t *offsets; /* in lane order */
    uint32_t count;
    uint32_t bytes; /* of each */
    bool reads, writes;
    uint32_t unlisted; /* further lanes, which touch no other line; the order is then any */
} npu_lane_accesses;

/* Offsets are in the OCM. */
void npu_cost_local(npu_lockstep *wave, const npu_lane_accesses *accesses);

/* Offsets are from external address `base`, which is aligned to a request. */
void npu_cost_constant(npu_lockstep *wave, const npu_lane_accesses *accesses);
void npu_cost_global(npu_lockstep *wave, const npu_lane_accesses *accesses, uint64_t base);

#endif
