/* Finding the nodes that directives are for, and carrying them out. */
#ifndef NPU_COMPILER_DIRECTIVES_APPLY_H
#define NPU_COMPILER_DIRECTIVES_APPLY_H

#include "compiler/directives/directives.h"

/* Gives the nodes their choices. Throws for a directive that matches none. */
void npu_directives_match(const npu_directives *directives, npu_graph *graph);

/* Throws, with `reason`, for a directive whose setting is chosen for some nodes and `works` for
 * none of them. */
void npu_directives_require(npu_scope *scope, npu_nodes nodes, npu_setting setting,
                            const bool *works, const char *reason);

/* Gives the IR of those nodes its tile sizes and placements. */
void npu_directives_apply(npu_scope *scope, npu_ir_graph *graph, npu_nodes nodes);

#endif
