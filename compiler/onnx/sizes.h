/* Whole numbers that follow from the current node: "round_up(input0[-1], 64) * heads". */
#ifndef NPU_COMPILER_ONNX_SIZES_H
#define NPU_COMPILER_ONNX_SIZES_H

#include "compiler/onnx/value.h"

/* Has + - * / %, brackets, round_up(a, b), min and max. `inputN` and `outputN` count elements, and
 * with [D] give a dimension. Another name is an integer attribute. Throws, naming `what`, unless
 * the result is in [least, most]. */
int64_t npu_size_of(npu_lowering *l, const char *formula, const char *what, int64_t least,
                    int64_t most);

/* The value that "input0" or "output0" names. Throws if there is none yet. */
const npu_value *npu_size_operand(npu_lowering *l, const char *name);

#endif
