/* Bank conflicts: the cycles that the OCM needs to give every PE one piece. */
#ifndef NPU_ISA_BANKS_H
#define NPU_ISA_BANKS_H

#include "isa/descriptor.h"

/* Consecutive points of a space. The slowest dimension's count is no limit. */
typedef struct {
    const npu_space *space;
    int64_t first, count;
} npu_point_range;

/* The distinct lines in the busiest bank, if `bytes` are wanted at each sum of `address`, a point
 * of `a` and a point of `b`. Those are at most one for each PE, and `bytes` at most a piece. */
int64_t npu_beat_cycles(npu_point_range a, npu_point_range b, int64_t address, int64_t bytes,
                        int64_t banks);

#endif
