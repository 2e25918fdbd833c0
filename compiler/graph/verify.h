/* What every pass must leave true of a graph. */
#ifndef NPU_COMPILER_GRAPH_VERIFY_H
#define NPU_COMPILER_GRAPH_VERIFY_H

#include "compiler/graph/graph.h"

/* Each promises all before it too. */
typedef enum {
    NPU_CONNECTED, /* its nodes and ports use only its own tensors */
    NPU_ORDERED,   /* as npu_graph_order leaves it */
    NPU_TYPED,     /* every node can run, and what it reads has a type and a shape */
} npu_graph_state;

/* Gives NULL, or what is wrong. That is a fault of the compiler, whatever the model. */
const char *npu_graph_verify(const npu_graph *graph, npu_graph_state state);

#endif
