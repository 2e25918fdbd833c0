/* Reading ONNX files. Weights stay in the file's mapping, which lasts as long as the arena. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_READ_H
#define NPU_COMPILER_FRONTEND_ONNX_READ_H

#include "base/contents.h"
#include "compiler/graph/graph.h"

/* Whether a file that starts so may be a model or a tensor. */
bool npu_may_be_onnx(npu_bytes head);

/* The graph has no name or path yet. */
npu_graph *npu_onnx_read(npu_scope *scope, npu_contents file);

/* Reads a serialized TensorProto, as in ONNX's test data. The data is an aligned copy, and the name
 * is NULL if the file has none. */
npu_tensor npu_onnx_read_tensor(npu_scope *scope, const char *path);

#endif
