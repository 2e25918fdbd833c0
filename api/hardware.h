/* The hardware that a caller gives. */
#ifndef NPU_API_HARDWARE_H
#define NPU_API_HARDWARE_H

#include "api/api.h"
#include "guard/sources.h"
#include "hw/hw_settings.h"

struct gpnpu_hw {
    npu_arena arena;
    npu_hw_settings settings;
    npu_sources sources;
};

/* `base` with what `given`, which may be NULL, sets. Throws if it cannot be simulated. */
npu_hw npu_resolve_hardware(npu_scope *scope, const gpnpu_hw *given, const npu_hw *base);

#endif
