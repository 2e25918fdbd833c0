/* The work that the IR leaves to any plan, from which bounds are made. */
#ifndef NPU_COMPILER_BACKEND_LEAST_WORK_H
#define NPU_COMPILER_BACKEND_LEAST_WORK_H

#include "compiler/backend/slice.h"

/* Sets each region's `least`. The ops of a body count once. */
void npu_count_least_work(npu_scope *scope, npu_region_info *regions, const npu_ir_graph *graph);

#endif
