/* The files in which an ONNX model keeps its weights. */
#ifndef NPU_RUNTIME_MODEL_EXTERNAL_DATA_H
#define NPU_RUNTIME_MODEL_EXTERNAL_DATA_H

#include "compiler/graph/graph.h"
#include "guard/sources.h"

/* All that it names, even those that no node uses. */
void npu_sources_add_external_data(npu_scope *scope, npu_sources *sources, const npu_graph *graph);

#endif
