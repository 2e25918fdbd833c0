/* Models that are built in memory, and not read from a file. */
#ifndef NPU_RUNTIME_MODEL_BUILT_MODEL_H
#define NPU_RUNTIME_MODEL_BUILT_MODEL_H

#include "runtime/model/model.h"

/* Checks a caller's description, and adds it to a new graph. Without `copies_data` the graph
 * borrows the tensors' data. */
void npu_graph_fill(npu_graph *graph, const gpnpu_graph *given, bool copies_data);

/* As npu_model_set_graph, for a graph that has no file to name it or to hash. */
void npu_model_set_built(npu_scope *scope, gpnpu_model *model, npu_graph *graph);

#endif
