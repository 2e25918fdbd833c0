/* The control core executes every instruction, and drives its array. */
#ifndef NPU_SIM_EXECUTE_H
#define NPU_SIM_EXECUTE_H

#include "sim/core/core.h"

/* Executes instructions until `capacity` events are written, the core stops or pauses, or one
 * fails. */
npu_status npu_core_run(npu_core *core, npu_event *events, size_t capacity, size_t *count,
                        npu_error *err);

#endif
