/* Adding nodes to a graph that has been inferred. They are made as the parts of a stand-in, with
 * compiler/ops/kit/parts.h. */
#ifndef NPU_COMPILER_PASSES_ADDITIONS_H
#define NPU_COMPILER_PASSES_ADDITIONS_H

#include "compiler/passes/compilation.h"

/* Reports show its parts under that name, or else as part of `node`. */
npu_node *npu_stand_in_named(npu_graph *graph, const char *name);
npu_node *npu_stand_in_for(npu_node *node);

/* A part like `node`, with a new first result and inputs that may be changed. */
npu_node *npu_part_like(npu_node *stand_in, const npu_node *node);

/* Infers the parts so far, and moves them to the end of a list. */
void npu_add_parts(npu_compilation *c, npu_node *stand_in, npu_nodes *nodes);

/* The same, where `result` is to be the tensor `own`, whose readers are there already. */
void npu_add_parts_giving(npu_compilation *c, npu_node *stand_in, npu_edge *result, npu_edge *own,
                          npu_nodes *nodes);

#endif
