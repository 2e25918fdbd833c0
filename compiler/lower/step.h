/* Emitting loop nests. */
#ifndef NPU_COMPILER_LOWER_STEP_H
#define NPU_COMPILER_LOWER_STEP_H

#include "compiler/lower/access.h"

/* Adds an innermost dimension to an op, and returns its number. */
int npu_step_dim(npu_lowering *l, npu_ir_op *op, int64_t extent, npu_ir_role role);

/* Gives the op an input for each view of the value, and returns the value's expression. */
npu_ir_expr npu_step_read(npu_lowering *l, npu_ir_op *op, const npu_value *value,
                          const npu_walk *walk);

/* Checks the op and appends it to the current node's region. NULL if it has no points. */
npu_step *npu_step_emit(npu_lowering *l, const npu_ir_op *op);

/* npu_value_store, with the zero point for a float that is stored as an integer. */
void npu_step_map(npu_lowering *l, const npu_value *to, const npu_value *from, int32_t out_zero);

/* The bits of an element of a type of at most 32 bits. */
uint32_t npu_step_pad_bits(npu_dtype type, double value);

#endif
