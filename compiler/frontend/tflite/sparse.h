/* The weights of a pruned model, which a file stores as compressed rows of blocks. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_SPARSE_H
#define NPU_COMPILER_FRONTEND_TFLITE_SPARSE_H

#include "compiler/frontend/tflite/flatbuffer.h"
#include "compiler/ir/constant.h"

/* The whole tensor, with zeros between `values`. Their indices are checked when it is made. */
npu_ir_constant *npu_tflite_densify(npu_flat_table sparsity, npu_dtype type, npu_shape shape,
                                    npu_bytes values);

#endif
