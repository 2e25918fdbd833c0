/* Operators that repeat their steps: over time, rounds or phases. */
#ifndef NPU_COMPILER_ONNX_UNROLL_H
#define NPU_COMPILER_ONNX_UNROLL_H

#include "compiler/onnx/lowering.h"

/* Call before making `count` repetitions. Throws if the whole model has too many. False if the
 * lowering is only a sketch: the caller then gives npu_value_varying of its result's shape. */
bool npu_unroll(npu_lowering *l, int64_t count);

#endif
