/* Executing a passage (hw/passage.h) at once, where the PEs have no data. */
#ifndef NPU_SIM_CORE_PASSAGES_H
#define NPU_SIM_CORE_PASSAGES_H

#include "sim/core/core.h"

/* Executes the passage at `pc`, and makes its event. False, with nothing done, if there is none or
 * one of its instructions might fault. */
bool npu_core_pass(npu_core *core, npu_event *event);

#endif
