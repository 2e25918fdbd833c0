/* Attention's mask: making one of all that changes the scores, and taking from it what the
 * positions alone decide. New nodes are parts of `whole`. */
#ifndef NPU_COMPILER_ATTENTION_MASK_H
#define NPU_COMPILER_ATTENTION_MASK_H

#include "compiler/attention/attention.h"

/* Sets the mask from the maskings. */
void npu_join_masks(npu_node *whole, npu_attention *a);

/* Sets causality and the window as far as they are proved, and leaves the least mask that does the
 * rest. The mask's nodes must have been inferred. */
void npu_reduce_mask(npu_prover *p, npu_node *whole, npu_attention *a);

/* Gives the attention's result `y` with the mean of the values for each query that sees no key. */
npu_edge *npu_average_for_blind(npu_node *whole, const npu_attention *a, npu_edge *values,
                                npu_edge *y);

#endif
