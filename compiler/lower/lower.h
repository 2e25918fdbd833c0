/* From a graph that the passes are done with to the IR. */
#ifndef NPU_COMPILER_LOWER_LOWER_H
#define NPU_COMPILER_LOWER_LOWER_H

#include "compiler/graph/graph.h"

npu_ir_graph *npu_lower(npu_graph *graph);

#endif
