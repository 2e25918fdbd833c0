/* Refuses a model that is too large for the hardware, before time and memory go into its code. */
#ifndef NPU_COMPILER_BACKEND_SIZE_LIMITS_H
#define NPU_COMPILER_BACKEND_SIZE_LIMITS_H

#include "compiler/backend/core.h"

/* For before any planning, which itself takes long for such a model. It refuses only one that is
 * well past the limit. */
void npu_check_arithmetic(npu_scope *scope, const npu_ir_graph *graph,
                          const npu_structure *structure);

/* There is a plan for each core, and none has a schedule yet. */
void npu_check_size_limits(npu_scope *scope, const npu_core_plan *plans,
                           const npu_structure *structure);

#endif
