/* The figures that describe a planned program. */
#ifndef NPU_COMPILER_BACKEND_SUMMARY_H
#define NPU_COMPILER_BACKEND_SUMMARY_H

#include "compiler/backend/plan.h"

/* All but the use of the LRM, which code generation decides. */
npu_program_info npu_summarize(npu_scope *scope, const npu_plan *plan, const npu_hw *hw);

/* The part of that which needs no schedule: what bounds the regions. */
npu_region_info *npu_plan_regions(npu_scope *scope, const npu_plan *plan);

#endif
