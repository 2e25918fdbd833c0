/* The weights and bias of a converted Conv, ConvTranspose, Gemm or MatMul. */
#ifndef NPU_COMPILER_CONVERT_LINEAR_H
#define NPU_COMPILER_CONVERT_LINEAR_H

#include "compiler/convert/conversion.h"
#include "compiler/convert/editor.h"

/* Whether `next`, which reads its result, is a BatchNormalization that its weights can take in. */
bool npu_linear_can_fold(const npu_node *node, const npu_node *next);

/* The length of the weights' axis along which they can have blocks; 1 if there is none. */
int64_t npu_linear_depth(const npu_node *node);

/* Gives the copy dequantized codes for each factor that is fixed, and for the bias if it can.
 * `input_scale` is the first factor's, if that is not fixed. */
void npu_linear_quantize(npu_editor *editor, const npu_node *node, npu_node *copy,
                         const npu_node_plan *own, float input_scale);

/* Whether float16 holds the weights and bias that have taken the normalization in. */
bool npu_linear_fits_half(npu_scope *scope, const npu_node *node, const npu_node *normalization);

/* Gives the copy float16 weights, from codes if the plan has those. They and the bias take in any
 * normalization, whose own numbers and input are often beyond that type. */
void npu_linear_to_half(npu_editor *editor, const npu_node *node, npu_node *copy,
                        const npu_node_plan *own);

#endif
