/* A graph as text, for people. */
#ifndef NPU_COMPILER_GRAPH_PRINT_H
#define NPU_COMPILER_GRAPH_PRINT_H

#include "base/text.h"
#include "compiler/graph/graph.h"

void npu_graph_print(npu_text *text, const npu_graph *graph);

#endif
