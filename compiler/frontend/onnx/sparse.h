/* Sparse tensors, which become dense ones when their elements are asked for. */
#ifndef NPU_COMPILER_FRONTEND_ONNX_SPARSE_H
#define NPU_COMPILER_FRONTEND_ONNX_SPARSE_H

#include "compiler/frontend/onnx/tensor.h"

/* As npu_onnx_read_weight. */
void npu_onnx_read_sparse_weight(npu_scope *scope, npu_edge *edge,
                                 const Onnx__SparseTensorProto *proto);

#endif
