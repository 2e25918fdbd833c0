/* The elements of the tensors that are known when compiling. Their nodes are lowered like any
 * others, and the IR's evaluator runs them when the elements are first read. */
#ifndef NPU_COMPILER_LOWER_EVALUATE_H
#define NPU_COMPILER_LOWER_EVALUATE_H

#include "compiler/graph/graph.h"

/* Makes npu_edge_elements work for the graph's tensors, once their producers are inferred. */
void npu_evaluator_attach(npu_graph *graph);

/* Only arithmetic on shapes is done ahead for the given inputs, and never the network's own. */
bool npu_is_computable(const npu_node *node);

#endif
