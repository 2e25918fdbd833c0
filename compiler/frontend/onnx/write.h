/* A graph as an ONNX file. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_WRITE_H
#define NPU_COMPILER_FRONTEND_ONNX_WRITE_H

#include "compiler/graph/graph.h"

/* The bytes are in the scope's arena. Every weight must have its elements. */
npu_bytes npu_onnx_write(npu_scope *scope, const npu_graph *graph);

/* The hash of that file without the weights that are yet to be generated, which the rest of a
 * built graph decides. */
uint64_t npu_onnx_hash(npu_scope *scope, const npu_graph *graph);

#endif
