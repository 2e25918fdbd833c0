/* Tensors with an axis whose size depends on data. The value has the largest size that it can have,
 * and a count says how much of it is real. */
#ifndef NPU_COMPILER_ONNX_COUNTED_H
#define NPU_COMPILER_ONNX_COUNTED_H

#include "compiler/onnx/value.h"

/* Says that the current node's outputs are counted along an axis, by one int32. */
void npu_counted_set(npu_lowering *l, int axis, npu_value *count);

/* Before the current node is lowered: passes on the count of its inputs, if they have one. Throws
 * unless the node treats each place along that axis on its own. */
void npu_counted_follow(npu_lowering *l);

/* Keeps the term's new traps from firing past the count, where the elements mean nothing. */
void npu_counted_spare_tail(npu_lowering *l, npu_term *term, const npu_shape *shape);

#endif
