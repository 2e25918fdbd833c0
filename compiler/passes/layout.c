/* Chooses the order in memory of the results of convolutions, and of what is computed from them
 * element by element. Any other tensor follows the strides of what it is made from. */
#include <string.h>

#include "compiler/graph/node.h"
#include "compiler/lower/operator.h"
#include "compiler/passes/list.h"

/* That of the inputs with the result's shape, if they agree on one. */
static const npu_order *inherited(const npu_node *node, const npu_edge *result)
{
    const npu_order *layout = NULL;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const npu_edge *input = node->inputs.items[i];
        if (!input || input->is_constant || !npu_shape_equal(&input->shape, &result->shape))
            continue;
        if (!input->layout || (layout && memcmp(layout, input->layout, sizeof *layout) != 0))
            return NULL;
        layout = input->layout;
    }
    return layout;
}

void npu_choose_layouts(npu_compilation *c)
{
    for (size_t n = 0; n < c->graph->nodes.count; n++) {
        const npu_node *node = c->graph->nodes.items[n];
        npu_edge *result = npu_node_output(node, 0);
        if (!result || result->layout)
            continue;
        /* A PE then holds whole pixels, and the next convolution reads them as they are. */
        npu_order channels_last = npu_order_channels_last(result->shape.rank);
        if (node->traits & NPU_CONVOLVES)
            result->layout = npu_copy(c->scope, &channels_last, 1, sizeof channels_last);
        else if (!node->row->infer || node->traits & (NPU_QUANTIZES | NPU_DEQUANTIZES))
            result->layout = inherited(node, result);
    }
}
