/* Whole numbers that follow from a node: "round_up(input0[-1], 64) * heads". */
#ifndef NPU_COMPILER_CUSTOM_SIZES_H
#define NPU_COMPILER_CUSTOM_SIZES_H

#include "compiler/graph/graph.h"

/* Has + - * / %, brackets, round_up(a, b), min and max. `inputN` and `outputN` count elements, and
 * with [D] give a dimension. Another name is an integer attribute. Throws, naming `what`, unless
 * the result is in [least, most]. */
int64_t npu_size_of(const npu_node *node, const char *formula, const char *what, int64_t least,
                    int64_t most);

/* The tensor that "input0" or "output0" names. Throws if there is none yet. */
const npu_edge *npu_size_operand(const npu_node *node, const char *name);

#endif
