/* A component's size over its plain one: for a fast clock, for short latencies,
 * and for power gating. */
#ifndef NPU_POWER_PREMIUM_H
#define NPU_POWER_PREMIUM_H

#include "hw/hw.h"
#include "power/coefficients.h"

typedef struct {
    double logic, sram;       /* for all of each */
    double alu, control, ocm; /* on top of those */
} npu_premiums;

npu_premiums npu_area_premiums(const npu_hw *hw, const npu_coefficients *c);

#endif
