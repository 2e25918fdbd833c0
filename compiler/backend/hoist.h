/* Loading the weights of a loop once, before it, where they fit the OCM. */
#ifndef NPU_COMPILER_BACKEND_HOIST_H
#define NPU_COMPILER_BACKEND_HOIST_H

#include "compiler/backend/slice.h"

/* The copies of each loop take at most `room` bytes. */
npu_workload npu_hoist_loads(npu_scope *scope, const npu_workload *work, int64_t room);

#endif
