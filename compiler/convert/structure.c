#include "compiler/convert/structure.h"

#include "compiler/graph/node.h"

static bool multiplies_activations(const npu_node *node)
{
    return node->macs && npu_node_is(node, "MatMul Einsum com.microsoft.FusedMatMul") &&
           node->inputs.count == 2 && !node->inputs.items[0]->is_fixed &&
           !node->inputs.items[1]->is_fixed;
}

bool npu_has_attention(const npu_graph *graph)
{
    bool has_softmax = false, has_product = false;
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++) {
        if (npu_node_is(*node, "Attention com.microsoft.Attention com.microsoft.MultiHeadAttention "
                               "com.microsoft.GroupQueryAttention"))
            return true;
        has_softmax |= npu_node_is(*node, "Softmax com.microsoft.BiasSoftmax");
        has_product |= multiplies_activations(*node);
    }
    return has_softmax && has_product;
}
