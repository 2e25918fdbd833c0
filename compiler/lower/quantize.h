/* Between floats and integer codes: x = (code - zero) * scale. */
#ifndef NPU_COMPILER_LOWER_QUANTIZE_H
#define NPU_COMPILER_LOWER_QUANTIZE_H

#include "compiler/lower/value.h"

/* In both, `scale` and `zero` broadcast to the first value, and a NULL `zero` is 0. */

/* Free: the result is seen through by what can work on codes. It has the scale's type. */
npu_value *npu_dequantize(npu_lowering *l, npu_value *codes, npu_value *scale, npu_value *zero);

/* May have the contraction that gives `x` write the codes instead, so this must be x's last use
 * unless it has been shared. */
npu_value *npu_quantize(npu_lowering *l, npu_value *x, npu_value *scale, npu_value *zero,
                        npu_dtype type);

#endif
