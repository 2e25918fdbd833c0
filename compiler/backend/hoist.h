/* Loading once what would be loaded again and again, where it fits the OCM. */
#ifndef NPU_COMPILER_BACKEND_HOIST_H
#define NPU_COMPILER_BACKEND_HOIST_H

#include "compiler/backend/slice.h"

/* The weights of each loop, before it. Its copies take at most `room` bytes. */
npu_workload npu_hoist_loads(npu_scope *scope, const npu_workload *work, int64_t room);

/* A fixed mask of at most `room` bytes that all the windows or samples of an attention share. */
const npu_workload *npu_hoist_masks(npu_scope *scope, const npu_workload *work, int64_t room);

#endif
