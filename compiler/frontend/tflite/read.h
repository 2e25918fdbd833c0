/* Reading a TFLite file into a graph. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_READ_H
#define NPU_COMPILER_FRONTEND_TFLITE_READ_H

#include "compiler/graph/graph.h"

bool npu_is_tflite(npu_bytes head);

/* The graph borrows the bytes. An operator that it cannot say becomes a node of the domain
 * "tflite", which is refused if an output needs it. */
npu_graph *npu_tflite_read(npu_scope *scope, npu_bytes bytes);

#endif
