/* Each GroupQueryAttention works out its own positions and looks up their angles. The layers of a
 * model all find the same, so this does it once, before the first. */
#ifndef NPU_COMPILER_PASSES_SHARE_H
#define NPU_COMPILER_PASSES_SHARE_H

#include "compiler/graph/graph.h"

/* The graph is then to be put in order. */
void npu_share_positions(npu_graph *graph);

#endif
