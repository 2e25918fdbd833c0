/* The steps of an import, which a survey takes too. */
#ifndef NPU_COMPILER_ONNX_LOWER_H
#define NPU_COMPILER_ONNX_LOWER_H

#include "compiler/onnx/graph.h"

/* With an empty graph, and no scope yet. */
npu_lowering npu_lowering_of(npu_scope *scope, const npu_onnx_model *model,
                             const npu_onnx_options *options);

/* Throws unless `status` is NPU_OK, with the names of the file and of the current node in front. */
void npu_lowering_check(npu_scope *scope, const npu_lowering *l, npu_status status);

/* Loads an initializer the first time. `position` is as for npu_weights_load. */
npu_value *npu_lower_binding(npu_lowering *l, npu_binding *binding, int position);

/* From the model to the steps of all its nodes. */
void npu_lower_nodes(npu_lowering *l);

/* The current node, whose inputs have been lowered. */
void npu_lower_node(npu_lowering *l, npu_node *node);

#endif
