/* Choosing the branches of If nodes when compiling. */
#ifndef NPU_COMPILER_ONNX_BRANCHES_H
#define NPU_COMPILER_ONNX_BRANCHES_H

#include "compiler/onnx/lowering.h"

/* For a lowering that has not begun. Gives it a model with a branch inlined for each If whose
 * condition is known. The other branch is never looked at. */
void npu_choose_branches(npu_lowering *l);

#endif
