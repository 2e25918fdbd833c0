/* A quicker interpreter, for code that keeps the control core to itself for long. It does what
 * sim/execute.c would for computations, jumps and plain accesses, and tells of them as scalar runs.
 */
#ifndef NPU_SIM_CORE_HOT_CODE_H
#define NPU_SIM_CORE_HOT_CODE_H

#include "sim/core/core.h"

/* For the piece of code that the core last fetched from. NULL if that is too large, or the host has
 * no room. It must outlast the timing of its events. */
npu_hot_code *npu_hot_code_create(npu_core *core);
/* Accepts NULL. */
void npu_hot_code_free(npu_hot_code *hot);

bool npu_hot_code_holds(const npu_hot_code *hot, uint32_t pc);

/* For when the core has done anything else, which may have made its accesses hazards. */
void npu_hot_code_forget_memory(npu_hot_code *hot);

/* Executes until it meets an instruction that it cannot, the events up to `end` are nearly used up,
 * or `*instructions` is no longer positive. Returns the next event. */
npu_event *npu_hot_code_run(npu_hot_code *hot, npu_event *event, const npu_event *end,
                            int64_t *instructions);

#endif
