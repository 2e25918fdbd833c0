/* Models with other inputs and outputs. Each borrows from the one that it is made from. */
#ifndef NPU_COMPILER_CONVERT_INTERFACE_H
#define NPU_COMPILER_CONVERT_INTERFACE_H

#include "compiler/onnx/import.h"

/* With those tensors as further outputs, after its own. */
const npu_onnx_model *npu_model_with_outputs(npu_scope *scope, const npu_onnx_model *model,
                                             const char *const *names, size_t count);

/* Without some inputs and outputs, and the inputs that only those outputs need. Each of `lists` is
 * a name, or else names separated by commas. Throws if an output that stays needs such an input. */
const npu_onnx_model *npu_model_without_ports(npu_scope *scope, const npu_onnx_model *model,
                                              const char *const *lists, size_t count);

#endif
