/* A user's own program declares no MACs, so its report counts those that it executed. */
#ifndef NPU_RUNTIME_EXECUTED_MACS_H
#define NPU_RUNTIME_EXECUTED_MACS_H

#include "base/scope.h"
#include "hw/profile.h"

/* Gives each region its MACs and their commonest type. A model's description stays as it is. */
npu_program_info npu_with_executed_macs(npu_scope *scope, npu_program_info info,
                                        const npu_profile *profile);

#endif
