/* The element-wise work that a contraction takes over. */
#ifndef NPU_COMPILER_LOWER_ABSORB_H
#define NPU_COMPILER_LOWER_ABSORB_H

#include "compiler/lower/epilogue.h"

/* If the value only scales, shifts and clamps the result of a contraction, by channel, and nothing
 * else needs that result, has the contraction do so. Returns an equal value. */
npu_value *npu_contract_absorb(npu_lowering *l, npu_value *value);

/* The same, and then rounds to codes. NULL if it cannot. */
npu_value *npu_contract_absorb_quantized(npu_lowering *l, const npu_value *value, npu_dtype type,
                                         int32_t zero);

/* Reads, for each channel, the element of a constant that `access` reaches. False if it is no
 * constant, or varies along other dimensions. */
bool npu_epilogue_read(npu_lowering *l, double *numbers, const npu_epilogue *epilogue,
                       const npu_ir_op *op, const npu_ir_access *access);

#endif
