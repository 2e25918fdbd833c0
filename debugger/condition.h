/* A breakpoint's condition, in GDB's agent bytecode. A wave meets a breakpoint once, so the test
 * has to be made here, for each of its work-items. */
#ifndef NPU_DEBUGGER_CONDITION_H
#define NPU_DEBUGGER_CONDITION_H

#include "debugger/threads.h"

/* Code that cannot be evaluated counts as true, which leaves the decision to the debugger. */
bool npu_condition_holds(npu_thread thread, const uint8_t *code, size_t size);

#endif
