/* A user's own program declares no MACs, and a model cannot where data decides what runs. The
 * report then counts those that were executed. */
#ifndef NPU_RUNS_EXECUTED_MACS_H
#define NPU_RUNS_EXECUTED_MACS_H

#include "base/scope.h"
#include "hw/profile.h"

/* Gives each such region its MACs and their commonest type. */
npu_program_info npu_with_executed_macs(npu_scope *scope, npu_program_info info,
                                        const npu_profile *profile);

#endif
