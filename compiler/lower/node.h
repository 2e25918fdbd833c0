/* Lowering one node, for the whole graph or for one of its constants. */
#ifndef NPU_COMPILER_LOWER_NODE_H
#define NPU_COMPILER_LOWER_NODE_H

#include "compiler/lower/lowering.h"

npu_lowering *npu_lowering_new(npu_graph *graph);

npu_lowered *npu_lowered_of(npu_lowering *l, const npu_edge *edge);

/* The value of a tensor that has been lowered, or has elements. */
npu_value *npu_lower_edge(npu_lowering *l, const npu_edge *edge);

/* Its inputs must be such tensors. If it fails, it is marked as refused, and the error names it. */
void npu_lower_node(npu_lowering *l, npu_node *node);

#endif
