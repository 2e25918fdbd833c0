/* The pass that gives nodes their operators, and tensors their types and shapes. */
#ifndef NPU_COMPILER_PASSES_INFER_H
#define NPU_COMPILER_PASSES_INFER_H

#include "compiler/passes/compilation.h"

npu_pass_fn npu_infer;

/* For a node that a later pass adds. Throws if it cannot run. */
void npu_infer_added(npu_compilation *c, npu_node *node);

#endif
