/* The figures that describe a planned program. */
#ifndef NPU_COMPILER_BACKEND_SUMMARY_H
#define NPU_COMPILER_BACKEND_SUMMARY_H

#include "compiler/backend/core.h"

/* All but the use of the LRM, which code generation decides. */
npu_program_info npu_summarize(npu_scope *scope, const npu_ir_graph *graph, const npu_hw *hw,
                               const npu_core_plan *plans);

#endif
