#include "compiler/ops/kit/infer.h"

#include "base/low_bit.h"
#include "compiler/graph/dimension.h"
#include "isa/descriptor.h"

void npu_give(npu_node *node, size_t output, npu_dtype type, npu_shape shape)
{
    npu_edge *edge = npu_node_output(node, output);
    if (!edge && output)
        return;
    if (!edge) {
        edge = node->outputs.items[0] = npu_graph_new_edge(node->graph, node->label);
        edge->producer = node;
    }
    npu_check_shape(node->scope, &shape);
    edge->type = type;
    edge->shape = shape;
}

void npu_give_shape(npu_node *node, npu_shape shape)
{
    npu_give(node, 0, npu_input_type(node, 0), shape);
}

void npu_give_elements(npu_node *node, npu_dtype type, npu_shape shape, const void *elements)
{
    npu_give(node, 0, type, shape);
    node->outputs.items[0]->elements =
        npu_ir_constant_borrow(node->scope, type, npu_shape_count(&shape), elements);
}

void npu_give_count(npu_node *node, int axis)
{
    npu_edge *result = node->outputs.items[0];
    result->counted[axis] = npu_dimension_count(result, result->shape.dims[axis]);
}

/* The type in which the MACs take a dequantized factor, or NPU_NO_TYPE. */
static npu_dtype code_type(const npu_edge *factor)
{
    npu_dtype type = factor->codes ? npu_input_type(factor->codes, 0) : NPU_NO_TYPE;
    return npu_dtype_is_float(type) ? NPU_F16 : npu_dtype_holder(type);
}

/* The first factor has one scale, and the second may have one for each channel or block. */
static bool has_fixed_scales(const npu_edge *factor, bool by_channel)
{
    bool has = factor->codes != NULL;
    for (size_t i = 1; has && i < factor->codes->inputs.count; i++) {
        const npu_edge *parameter = factor->codes->inputs.items[i];
        has = parameter->is_constant && (by_channel || npu_edge_count(parameter) == 1);
    }
    return has;
}

void npu_count_macs(npu_node *node, double macs)
{
    const npu_edge *a = npu_node_input(node, 0), *b = npu_node_input(node, 1);
    bool on_codes = has_fixed_scales(a, false) && has_fixed_scales(b, true) &&
                    npu_dtype_bytes(npu_input_type(b->codes, 0)) == 1 &&
                    npu_mac_multiplies(code_type(a), npu_input_type(b->codes, 0));
    node->macs += macs < 0x1p62 ? (uint64_t)macs : (uint64_t)1 << 62;
    node->mac_type = on_codes ? code_type(a) : a->type;
}

void npu_infer_elementwise(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    for (size_t i = 1; i < node->inputs.count; i++) {
        if (!node->inputs.items[i])
            continue;
        npu_shape next = i == 1 ? npu_second_shape(node) : node->inputs.items[i]->shape;
        shape = npu_shape_common(node->scope, &shape, &next);
    }
    npu_dtype gives = node->row->with.gives;
    npu_give(node, 0, gives ? gives : npu_input_type(node, 0), shape);
}

void npu_infer_same(npu_node *node)
{
    npu_give_shape(node, *npu_input_shape(node, 0));
}

void npu_need_type(const npu_node *node, size_t input, npu_dtype type)
{
    if (npu_node_optional(node, input))
        npu_node_input_like(node, input, type);
}

void npu_need_indices(const npu_node *node, size_t input)
{
    const npu_edge *indices = npu_node_optional(node, input);
    if (indices && indices->type != NPU_I32 && indices->type != NPU_I64)
        NPU_INVALID(node, "its indices have type %s; expected int32 or int64",
                    npu_dtype_name(indices->type));
}

void npu_need_parameter(const npu_node *node, size_t input, const npu_shape *shape, int axis)
{
    const npu_edge *parameter = npu_node_optional(node, input);
    if (!parameter)
        return;
    if (!npu_dtype_is_float(parameter->type))
        NPU_INVALID(node, "input %zu has type %s; expected a float", input,
                    npu_dtype_name(parameter->type));
    npu_shape own = axis == NPU_IR_NONE
                        ? parameter->shape
                        : npu_shape_aligned(node->scope, parameter->shape, axis, shape->rank);
    npu_shape_need_broadcast(node->scope, &own, shape);
}
