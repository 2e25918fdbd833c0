/* Products of codes whose zero points need not be constants, and the dynamic quantization that
 * feeds them. */
#ifndef NPU_COMPILER_OPS_KIT_CODE_PRODUCT_H
#define NPU_COMPILER_OPS_KIT_CODE_PRODUCT_H

#include "compiler/lower/contract.h"
#include "compiler/lower/operator.h"

/* The operands of a product, and the zero points, which broadcast to them. */
typedef struct {
    npu_value *a, *b, *a_zero, *b_zero;
    npu_value *b_source; /* what B is a copy of, or NULL; a constant's totals cost nothing */
} npu_code_operands;

typedef struct {
    npu_value *codes;
    npu_value *scale, *zero; /* one, or one for each column; `zero` may be NULL */
    npu_value *source;       /* what `codes` is a copy of, or NULL */
} npu_coded_matrix;

/* As DynamicQuantizeMatMul. `bias` may be NULL. */
npu_value *npu_ops_dynamic_matmul(npu_lowering *l, npu_value *a, npu_coded_matrix b,
                                  npu_value *bias);

/* A scale or zero point of `x`. A list of them lies along `axis`. */
npu_value *npu_code_parameter(npu_lowering *l, npu_value *given, const npu_value *x, int axis);

/* The MACs subtract only a constant from A. Any other zero point is taken from the sums, times the
 * total of B over `summed`, its reduced axes. Those totals line up with the result once the first
 * `skipped` of them are dropped. */
npu_value *npu_multiply_codes(npu_lowering *l, npu_contraction *c, const npu_code_operands *x,
                              unsigned summed, unsigned skipped);

npu_value *npu_multiply_code_matrices(npu_lowering *l, npu_code_operands x);

/* Gives the codes, and sets their scale and zero point. */
npu_value *npu_quantize_dynamically(npu_lowering *l, npu_value *x, npu_value **scale,
                                    npu_value **zero);

npu_value *npu_multiply_codes_to_floats(npu_lowering *l, npu_code_operands x, npu_value *a_scale,
                                        npu_value *b_scale, npu_value *bias);

#endif
