/* From steps and storages to the graph's ops, buffers and regions. */
#ifndef NPU_COMPILER_ONNX_FINISH_H
#define NPU_COMPILER_ONNX_FINISH_H

#include "compiler/onnx/lowering.h"

void npu_finish_graph(npu_lowering *l);

#endif
