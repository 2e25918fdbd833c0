/* Types, shapes and elements as ONNX's messages hold them. */
#ifndef NPU_COMPILER_ONNX_TENSOR_H
#define NPU_COMPILER_ONNX_TENSOR_H

#include "base/elements.h"
#include "compiler/onnx/import.h"

/* Throws for a type that gpnpu lacks. `name` is the tensor's, for the message. */
npu_dtype npu_onnx_type(npu_scope *scope, int64_t onnx_type, const char *name);

/* These throw past the limits. The second gives the number of elements. */
void npu_onnx_check_rank(npu_scope *scope, size_t rank);
int64_t npu_onnx_check_shape(npu_scope *scope, const npu_shape *shape);

/* Name, type and shape, checked. */
npu_tensor npu_onnx_describe(npu_scope *scope, const Onnx__TensorProto *proto);

/* The elements that the message itself holds, at any alignment. */
const void *npu_onnx_elements(npu_scope *scope, const Onnx__TensorProto *proto,
                              const npu_tensor *description);

#endif
