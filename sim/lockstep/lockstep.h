/* A launch: the PEs run ordinary code in lockstep, one work-item each, as docs/isa.md says. */
#ifndef NPU_SIM_LOCKSTEP_LOCKSTEP_H
#define NPU_SIM_LOCKSTEP_LOCKSTEP_H

#include "sim/core/core.h"

/* Executes `launch`, which leaves the core launching. */
npu_status npu_lockstep_begin(npu_core *core, const npu_operands *operands, npu_event *event,
                              npu_error *err);

/* npu_core_run for a core that is launching. It stops at the launch's end. */
npu_status npu_lockstep_run(npu_core *core, npu_event *events, size_t capacity, size_t *count,
                            npu_error *err);

/* Starts a wave or passes a barrier, if that is due. Says whether the next event will be that of a
 * new instruction, which is then the current path's. */
npu_status npu_lockstep_prepare(npu_core *core, bool *executes, npu_error *err);

/* Accepts NULL. */
void npu_lockstep_free(npu_lockstep *lockstep);

#endif
