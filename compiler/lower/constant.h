/* Values from constants of any type. */
#ifndef NPU_COMPILER_LOWER_CONSTANT_H
#define NPU_COMPILER_LOWER_CONSTANT_H

#include "compiler/lower/value.h"

npu_value *npu_value_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant);
/* A constant of `count` elements in one dimension. They must last as long as the arena. */
npu_value *npu_value_list(npu_lowering *l, npu_dtype type, int64_t count, const void *elements);

#endif
