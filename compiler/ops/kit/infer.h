/* What the operators' rules of inference share. */
#ifndef NPU_COMPILER_OPS_KIT_INFER_H
#define NPU_COMPILER_OPS_KIT_INFER_H

#include "compiler/lower/operator.h"

static inline npu_dtype npu_input_type(const npu_node *node, size_t index)
{
    return npu_node_input(node, index)->type;
}

/* Describes an output. It does nothing for an absent one, but the first is added, since lowerings
 * read it. */
void npu_give(npu_node *node, size_t output, npu_dtype type, npu_shape shape);
/* The first output, with the first input's type. */
void npu_give_shape(npu_node *node, npu_shape shape);
/* The first output, as a constant. The elements must last as long as the arena. */
void npu_give_elements(npu_node *node, npu_dtype type, npu_shape shape, const void *elements);
/* Says that the first output's size along an axis depends on data. Its shape has the bound. */
void npu_give_count(npu_node *node, int axis);

/* Records that many products of the first two inputs, or of their codes. */
void npu_count_macs(npu_node *node, double macs);

/* The inputs broadcast. The type is the row's `gives`, or else the first input's. */
npu_infer_fn npu_infer_elementwise;
/* The first input's type and shape. */
npu_infer_fn npu_infer_same;

/* These throw, and pass an input that is absent. */
void npu_need_type(const npu_node *node, size_t input, npu_dtype type);
void npu_need_indices(const npu_node *node, size_t input);
/* A float scale or bias, which must broadcast to `shape`. Its first axis falls on `axis`, unless
 * that is NPU_IR_NONE. */
void npu_need_parameter(const npu_node *node, size_t input, const npu_shape *shape, int axis);

#endif
