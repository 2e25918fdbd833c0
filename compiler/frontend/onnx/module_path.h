/* Where in the user's own program a node came from, as its exporter noted it. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_MODULE_PATH_H
#define NPU_COMPILER_FRONTEND_ONNX_MODULE_PATH_H

#include "base/scope.h"
#include "compiler/frontend/onnx/onnx.pb-c.h"

/* The key under which gpnpu's own files keep it. */
#define NPU_MODULE_KEY "gpnpu.module"

/* "layer1.0.conv1" for one of PyTorch's own layers, and "layer1.0.add" for an operation that a
 * module of the user's calls. NULL if there is no note. */
const char *npu_onnx_module_path(npu_scope *scope, const Onnx__NodeProto *node);

#endif
