/* A model's own functions: which one a node calls, and how large inlining them would make it. */
#ifndef NPU_COMPILER_PASSES_FUNCTIONS_H
#define NPU_COMPILER_PASSES_FUNCTIONS_H

#include "compiler/graph/graph.h"

npu_names npu_functions_of(npu_scope *scope, const npu_graph *graph);

/* NULL if the node calls none of them. */
const npu_function *npu_function_called(npu_scope *scope, const npu_names *functions,
                                        const npu_node *node);

/* What to put before the names in a body that takes the node's place. */
const char *npu_inlined_prefix(const npu_node *node);

/* Throws if the graph would be past a limit once they were inlined. */
void npu_functions_check_growth(npu_scope *scope, const npu_names *functions,
                                const npu_graph *graph);

/* The same limits, for an inlining that is under way. */
void npu_functions_check_progress(npu_scope *scope, int depth, size_t nodes);

#endif
