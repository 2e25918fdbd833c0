/* Tensors as ONNX's messages hold them. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_TENSOR_H
#define NPU_COMPILER_FRONTEND_ONNX_TENSOR_H

#include "compiler/frontend/onnx/onnx.pb-c.h"
#include "compiler/graph/graph.h"

/* These give the edge what a message says of it, or else a flaw. An input's declaration must be of
 * a tensor that gpnpu can take; any other is just left out. */
void npu_onnx_read_weight(npu_scope *scope, npu_edge *edge, const Onnx__TensorProto *proto);
void npu_onnx_read_declaration(npu_scope *scope, npu_edge *edge, const Onnx__ValueInfoProto *info);

#endif
