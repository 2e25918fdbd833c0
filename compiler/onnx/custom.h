/* Importing nodes that run users' kernels. */
#ifndef NPU_COMPILER_ONNX_CUSTOM_H
#define NPU_COMPILER_ONNX_CUSTOM_H

#include "compiler/onnx/custom_ops.h"
#include "compiler/onnx/lowering.h"

/* Sets the node's row, if it has a kernel. */
bool npu_custom_resolve(npu_lowering *l, npu_node *node);

/* Throws for a claim that matches no node or finds no op, and for an op that binds no node. */
void npu_custom_check_all_used(npu_lowering *l);

/* Lowers the current node to a call of its kernel. */
npu_value *npu_custom_lower(npu_lowering *l);

/* What to ask the current node's tiling library. Mixes it into the graph's hash. */
const npu_ir_tiler *npu_custom_tiler(npu_lowering *l, npu_value *const *tensors);

/* The current node alone, as it would run without its kernel. NULL if it would not. */
const npu_ir_graph *npu_custom_reference(npu_lowering *l);

#endif
