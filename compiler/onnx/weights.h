/* A model's stored tensors, wherever their bytes are. */
#ifndef NPU_COMPILER_ONNX_WEIGHTS_H
#define NPU_COMPILER_ONNX_WEIGHTS_H

#include "compiler/onnx/lowering.h"

/* `position` says which input of the current node it is, or is NPU_IR_NONE: a made-up weight has to
 * suit its use. */
npu_value *npu_weights_load(npu_lowering *l, const Onnx__TensorProto *proto, int position);

/* Mixes the external files into the graph's hash. That reads them whole, so it comes after all that
 * may refuse the model, but before anything else is mixed in: stored runs rely on that order. */
void npu_weights_hash_files(npu_lowering *l);

#endif
