/* Functions built on the PEs' exp, log and square root. Near zero, where those would cancel, a
 * series takes over. No branch clamps its argument, so a NaN passes through. */
#ifndef NPU_COMPILER_OPS_KIT_ELEMENTARY_H
#define NPU_COMPILER_OPS_KIT_ELEMENTARY_H

#include "compiler/lower/operator.h"

/* Good to a few units in the last place over all floats. */
npu_function_fn npu_term_exp, npu_term_log, npu_term_log1p, npu_term_expm1, npu_term_erf;
/* Within 2e-7, but not relatively so near 0. That serves a GELU, at half the cost. */
npu_function_fn npu_term_coarse_erf;
npu_function_fn npu_term_sigmoid, npu_term_softplus, npu_term_tanh;

enum { NPU_MAX_UNROLLED_POWER = 64 };

/* As C's powf, with a relative error that grows with |y log x| to 1e-5. */
npu_term *npu_term_pow(npu_lowering *l, npu_term *x, npu_term *y);

npu_term *npu_term_is_whole(npu_lowering *l, npu_term *x);

/* x to the power of `count`, for floats or integers. */
npu_term *npu_term_repeated_product(npu_lowering *l, npu_term *x, int count);

#endif
