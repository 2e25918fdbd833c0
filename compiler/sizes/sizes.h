/* Sizes that are known only at run time. A tensor with a counted axis has the bound as its shape,
 * and what lies past the count, its tail, may hold anything. A node that meets such a size is
 * rewritten as parts that work on the bounds, so operators themselves know nothing of it. */
#ifndef NPU_COMPILER_SIZES_SIZES_H
#define NPU_COMPILER_SIZES_SIZES_H

#include "compiler/sizes/sizer.h"

/* In place of a node's own inference. False if it meets no such size. Throws if it has no rule. */
bool npu_sizes_rewrite(const npu_sizer *sizer, npu_node *node);

/* After any node's inference: notes what the network computes, and follows arithmetic on sizes. */
void npu_sizes_follow(const npu_sizer *sizer, npu_node *node);

/* Throws for a limit that names no node. */
void npu_sizes_check_limits(npu_size_limits limits, const npu_graph *graph);

#endif
