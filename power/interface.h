/* What it costs to reach external memory: controllers, PHYs, and the power of standing ready. */
#ifndef NPU_POWER_INTERFACE_H
#define NPU_POWER_INTERFACE_H

#include "hw/hw.h"
#include "power/coefficients.h"

typedef struct {
    double mm2;
    double standby_mw; /* refresh included */
    double refresh_mw;
} npu_interface;

npu_interface npu_interface_of(const npu_hw *hw, const npu_coefficients *c);

#endif
