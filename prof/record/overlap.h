/* How much of a region's transfers took place while it ran, and not under other regions. */
#ifndef NPU_PROF_RECORD_OVERLAP_H
#define NPU_PROF_RECORD_OVERLAP_H

#include "base/scope.h"
#include "hw/profile.h"

/* Cycles in which a DMA queue worked for the region: in all, and while the region was current. */
typedef struct {
    double all, during;
} npu_queue_time;

typedef struct {
    npu_queue_time loads, stores;
} npu_overlap;

/* One for each of the profile's regions, from its spans. */
npu_overlap *npu_measure_overlaps(npu_scope *scope, const npu_profile *profile);

/* The part of a queue's `bytes` that moved during the region. */
uint64_t npu_bytes_during(npu_queue_time time, uint64_t bytes);

#endif
