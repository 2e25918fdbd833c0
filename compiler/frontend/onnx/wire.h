/* Unpacking ONNX's messages from untrusted bytes, without copying weights. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_WIRE_H
#define NPU_COMPILER_FRONTEND_ONNX_WIRE_H

#include "base/contents.h"
#include "compiler/frontend/onnx/onnx.pb-c.h"

/* NULL if the bytes are not such a message; exceeding a limit throws. Unknown fields are dropped,
 * and a tensor's raw_data points into the file. */
void *npu_onnx_unpack(npu_scope *scope, const ProtobufCMessageDescriptor *type, npu_contents file);

#endif
