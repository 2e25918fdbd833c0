/* The nodes that inference puts around the body of an If, a Loop or a Scan that the device is to
 * run. The body's own nodes lie between them, and read only what Enter gives, and constants. No
 * file can name these operators. */
#ifndef NPU_COMPILER_OPS_KIT_DELIMITERS_H
#define NPU_COMPILER_OPS_KIT_DELIMITERS_H

#include "compiler/lower/operator.h"

/* Takes a condition, which may be absent, and tensors. Gives the number of the pass, and those
 * tensors; the first `carried` of them are what the pass before left. A branch has 1 for `passes`,
 * and runs unless its condition equals `unless`. A loop has more, or 0 for no limit. */
extern const npu_operator npu_enter_operator;

/* Ends a loop. Takes the number of the pass, whether to go on, the carried tensors and then others.
 * Gives the first as they end, and each other with all its passes on a new axis of size `rows`. */
extern const npu_operator npu_repeat_operator;

/* Ends a branch. Takes the number of the pass, its results, and after an alternative that one's
 * outputs. Gives the results of whichever ran. */
extern const npu_operator npu_merge_operator;

/* That the input, if the node has it, is one bool. */
void npu_need_condition(const npu_node *node, size_t input);

static inline const npu_node *npu_enter_of(const npu_node *end)
{
    return end->inputs.items[0]->producer;
}

#endif
