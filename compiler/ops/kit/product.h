/* What convolutions and matrix products share. */
#ifndef NPU_COMPILER_OPS_KIT_PRODUCT_H
#define NPU_COMPILER_OPS_KIT_PRODUCT_H

#include "compiler/lower/contract.h"
#include "compiler/lower/operator.h"

/* For a product of the first two inputs: check them, count its MACs, and give its result. */
void npu_infer_conv_as(npu_node *node, npu_dtype type);
void npu_infer_matmul_as(npu_node *node, npu_dtype type);
/* Throws unless input 2 is absent, or has an element for each channel of the result. */
void npu_need_bias(const npu_node *node);

/* One for each channel, or NULL. */
npu_value *npu_ops_add_bias(npu_lowering *l, npu_value *y, npu_value *bias);

/* The loops of those products, not yet emitted. A vector counts as a matrix, until the last takes
 * its added axis from the result again. */
npu_contraction npu_ops_conv_loops(npu_lowering *l, npu_value *x, npu_value *weights);
npu_contraction npu_ops_matmul_loops(npu_lowering *l, npu_value *a, npu_value *b);
npu_value *npu_ops_matmul_result(npu_lowering *l, npu_value *y, const npu_value *a,
                                 const npu_value *b);

/* npu_infer_matmul_as, for factors of these shapes. */
void npu_infer_product(npu_node *node, npu_dtype type, const npu_shape *a, const npu_shape *b);

npu_order npu_last_two_swapped(int rank);

#endif
