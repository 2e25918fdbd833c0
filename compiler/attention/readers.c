#include "compiler/attention/readers.h"

#include <math.h>

#include "compiler/lower/operator.h"

bool npu_is_plain(const npu_node *node, const char *types)
{
    return npu_node_is(node, types) && !node->custom && !node->is_sized && !node->takes_bounds &&
           node->opset >= 7 && node->outputs.items[0];
}

bool npu_passes_on(const npu_node *node)
{
    if (!npu_is_plain(node, "Cast CastLike Identity Concat Dropout") || node->traits & NPU_DRAWS ||
        (npu_node_is(node, "Concat") && node->inputs.count > 1))
        return false;
    return NPU_FLOATS >> node->inputs.items[0]->type & 1 &&
           NPU_FLOATS >> node->outputs.items[0]->type & 1 &&
           !npu_edge_is_used(npu_node_output(node, 1));
}

static bool is_same_parameter(npu_edge *a, npu_edge *b)
{
    if (!a || !b)
        return a == b;
    return a->is_constant && b->is_constant && npu_edge_count(a) == 1 && npu_edge_count(b) == 1 &&
           (a == b || *npu_edge_reals(a, "a scale") == *npu_edge_reals(b, "a scale"));
}

npu_edge *npu_before_codes(const npu_node *node)
{
    if (!npu_is_plain(node, "DequantizeLinear"))
        return NULL;
    const npu_node *quantize = node->inputs.items[0]->producer;
    bool is_pair = npu_is_plain(quantize, "QuantizeLinear");
    for (size_t i = 1; is_pair && i <= 2; i++)
        is_pair = is_same_parameter(npu_node_optional(quantize, i), npu_node_optional(node, i));
    return is_pair ? quantize->inputs.items[0] : NULL;
}

bool npu_reads(const npu_node *node, const npu_edge *tensor)
{
    bool reads = !node->row->described;
    for (size_t i = 0; !reads && i < node->inputs.count; i++)
        reads = node->inputs.items[i] == tensor && npu_reads_elements(node, i);
    return reads;
}

size_t npu_reader_count(const npu_edge *tensor)
{
    size_t count = tensor->is_output;
    for (size_t n = 0; n < tensor->consumers.count; n++)
        count += npu_reads(tensor->consumers.items[n], tensor);
    return count;
}

npu_node *npu_only_reader(const npu_edge *tensor)
{
    for (size_t n = 0; n < tensor->consumers.count; n++)
        if (npu_reads(tensor->consumers.items[n], tensor))
            return npu_reader_count(tensor) == 1 ? tensor->consumers.items[n] : NULL;
    return NULL;
}

bool npu_is_number(npu_prover *p, npu_edge *tensor, double *number)
{
    if (!tensor->is_constant)
        return false;
    if (npu_edge_count(tensor) == 1 && npu_is_steady(p, tensor)) {
        *number = *npu_edge_reals(tensor, "a constant");
        return true;
    }
    npu_element any = npu_prove(p, tensor, NPU_ANY_INDEX);
    *number = any.low;
    return any.low == any.high;
}

npu_edge *npu_scaled_input(npu_prover *p, const npu_node *node, double *factor)
{
    if (!npu_is_plain(node, "Mul Div"))
        return NULL;
    bool divides = npu_node_is(node, "Div");
    size_t scaled = !divides && node->inputs.items[0]->is_constant;
    npu_edge *x = node->inputs.items[scaled], *by = node->inputs.items[!scaled];
    if (npu_edge_count(by) != 1 || !npu_is_number(p, by, factor) || !isnormal(*factor) ||
        *factor < 0 || !npu_shape_equal(&x->shape, &node->outputs.items[0]->shape))
        return NULL;
    *factor = divides ? 1 / *factor : *factor;
    return x;
}

bool npu_keeps_matrices(const npu_node *node)
{
    const npu_shape *x = &node->inputs.items[0]->shape, *y = &node->outputs.items[0]->shape;
    return x->rank >= 2 && y->rank >= 2 && x->dims[x->rank - 1] == y->dims[y->rank - 1] &&
           x->dims[x->rank - 2] == y->dims[y->rank - 2];
}

bool npu_nodes_include(npu_nodes nodes, const npu_node *node)
{
    for (size_t n = 0; n < nodes.count; n++)
        if (nodes.items[n] == node)
            return true;
    return false;
}
