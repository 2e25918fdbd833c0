/* Where the elements of a pattern lie, for one whose bounding range leaves the OCM. */
#ifndef NPU_SIM_ARRAY_EXACT_RANGE_H
#define NPU_SIM_ARRAY_EXACT_RANGE_H

#include "isa/geometry.h"

/* The least range, relative to the operand, that holds every element that exists. */
npu_range npu_exact_range(const npu_pattern *pattern, npu_tile tile, npu_coverage coverage);

#endif
