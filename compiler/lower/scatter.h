/* Writing by index. */
#ifndef NPU_COMPILER_LOWER_SCATTER_H
#define NPU_COMPILER_LOWER_SCATTER_H

#include "compiler/lower/value.h"

/* Into memory, as ScatterElements does, for int32 indices that broadcast to the updates. */
void npu_step_scatter(npu_lowering *l, const npu_value *to, npu_value *indices, npu_value *updates,
                      int axis);

#endif
