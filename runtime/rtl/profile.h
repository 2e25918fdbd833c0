/* The RTL counts cycles by region and no more, so the rest of its profile is the timing model's. */
#ifndef NPU_RUNTIME_RTL_PROFILE_H
#define NPU_RUNTIME_RTL_PROFILE_H

#include "hw/profile.h"

/* Gives each region of one core's profile these cycles. Causes and the timeline stretch to fit. */
void npu_profile_stretch(npu_profile *profile, const uint64_t *region_cycles);

#endif
