/* What a node with a kernel would compute without it. */
#ifndef NPU_COMPILER_PASSES_REFERENCE_H
#define NPU_COMPILER_PASSES_REFERENCE_H

#include "compiler/passes/compilation.h"

/* The node alone, compiled. NULL if it cannot be. */
const npu_ir_graph *npu_reference_of(const npu_compilation *c, const npu_node *node);

#endif
