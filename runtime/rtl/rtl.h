/* Running a program on the core's RTL. */
#ifndef NPU_RUNTIME_RTL_RTL_H
#define NPU_RUNTIME_RTL_RTL_H

#include "runtime/execute/execution.h"

/* As npu_execute, with the RTL's outputs and cycles. The simulator runs first, because it finds the
 * faults that the RTL does not look for, and counts the activity. `*comparison` says in a sentence
 * how the two differ. */
npu_execution npu_execute_on_rtl(npu_scope *scope, const npu_ready_run *ready,
                                 const char **comparison);

#endif
