/* Making subgraphs again of the bodies that inference opened, for a file. */
#ifndef NPU_COMPILER_PASSES_NEST_H
#define NPU_COMPILER_PASSES_NEST_H

#include "compiler/graph/graph.h"

/* Of an inferred graph. The result shares its tensors, and is only for writing. */
const npu_graph *npu_nest_bodies(npu_graph *graph);

#endif
