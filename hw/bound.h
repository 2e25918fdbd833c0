/* The cycles that no plan could beat, whatever it keeps on the chip and however it overlaps. */
#ifndef NPU_HW_BOUND_H
#define NPU_HW_BOUND_H

#include "hw/profile.h"

/* A PE does one thing in a cycle, so the first two add up. The others may overlap them. */
typedef struct {
    double macs, lanes, ocm_bus, external;
} npu_bound;

double npu_peak_macs(const npu_structure *structure, npu_dtype type); /* of a core, a cycle */

/* Of the regions together, were their work spread evenly over so many cores. */
npu_bound npu_bound_of(const npu_hw *hw, int64_t cores, const npu_region_info *regions,
                       size_t count);

double npu_bound_cycles(npu_bound bound);

/* "mac", "lanes", "ocm_bus" or "external", for the largest part; or "none". */
const char *npu_bound_name(npu_bound bound);

#endif
