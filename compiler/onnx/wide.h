/* 64-bit integers in nodes that the device runs, in 32 bits. */
#ifndef NPU_COMPILER_ONNX_WIDE_H
#define NPU_COMPILER_ONNX_WIDE_H

#include "compiler/onnx/lowering.h"

/* Before the node is lowered: narrows the bounds, such as INT64_MAX, that stand for no bound. */
void npu_wide_narrow_bounds(npu_lowering *l);

/* After it: adds a notice if it is the first whose result may not fit. */
void npu_wide_note_overflow(npu_lowering *l);

#endif
