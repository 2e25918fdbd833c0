/* Which data decides a program's timing: the indices and conditions that the control core reads,
 * and all that they come from. */
#ifndef NPU_COMPILER_BACKEND_DEPENDENCE_H
#define NPU_COMPILER_BACKEND_DEPENDENCE_H

#include "compiler/backend/core.h"

/* Flags every region that some core enters before its last use of such data. */
void npu_flag_deciding_regions(npu_region_info *regions, const npu_core_plan *plans, size_t cores);

/* By buffer. */
bool *npu_deciding_buffers(npu_scope *scope, const npu_ir_graph *graph,
                           const npu_region_info *regions);

#endif
