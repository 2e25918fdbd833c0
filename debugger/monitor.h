/* GDB's `monitor` commands, for what is no register and no memory of a thread. */
#ifndef NPU_DEBUGGER_MONITOR_H
#define NPU_DEBUGGER_MONITOR_H

#include "debugger/threads.h"
#include "sim/timing/timing.h"

/* Gives what to print. `shown_pe` is the PE whose LRM a core's thread sees. */
const char *npu_monitor(npu_scope *scope, const char *command, npu_thread thread,
                        const npu_timing *timing, uint32_t *shown_pe);

#endif
