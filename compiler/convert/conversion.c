#include "compiler/convert/conversion.h"

enum { LEAST_BLOCK = 16, BLOCK_OF_NIBBLES = 32 };

int64_t npu_conversion_block(npu_conversion *plan, const npu_node *node, int *bits, int64_t depth)
{
    int64_t asked = plan->request.weight_block;
    /* The few weights that stay wider than the rest need no blocks. */
    if (*bits == 8 && (!asked || plan->request.precision.weight_bits == 4))
        return 0;
    asked = asked ? asked : BLOCK_OF_NIBBLES;
    int64_t block = asked;
    while (block >= LEAST_BLOCK && depth % block)
        block /= 2;
    bool fits = block >= LEAST_BLOCK;
    if (block != asked)
        NPU_PUSH(plan->graph->scope,
                 &plan->widened[fits ? NPU_HAS_SMALLER_BLOCKS : NPU_HAS_NO_BLOCKS], node->label);
    *bits = fits ? *bits : 8;
    return fits ? block : 0;
}
