/* Operators that only move elements. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_value *lower_identity(npu_lowering *l)
{
    return l->inputs[0];
}

static void infer_reshape(npu_node *node)
{
    const npu_shape *x = npu_input_shape(node, 0);
    npu_shape shape = npu_node_shape(node, 1);
    int open = NPU_IR_NONE;
    for (int d = 0; d < shape.rank; d++) {
        if (shape.dims[d] == 0 && !npu_attr_int(node, "allowzero", 0))
            shape.dims[d] = x->dims[npu_node_axis(node, d, x->rank)];
        if (shape.dims[d] == -1 && open == NPU_IR_NONE) {
            open = d;
            shape.dims[d] = 1;
        }
    }
    int64_t others = npu_check_shape(node->scope, &shape);
    if (open != NPU_IR_NONE && others)
        shape.dims[open] = npu_shape_count(x) / others;
    if (npu_shape_count(&shape) != npu_shape_count(x))
        NPU_INVALID(node, "shape %s cannot become %s", npu_shape_text(x).text,
                    npu_shape_text(&shape).text);
    npu_give_shape(node, shape);
}

static void infer_flatten(npu_node *node)
{
    const npu_shape *x = npu_input_shape(node, 0);
    int axis = npu_attr_int(node, "axis", 1) == x->rank ? x->rank : npu_node_own_axis(node, 1);
    npu_give_shape(node,
                   NPU_DIMS(npu_shape_product(x, 0, axis), npu_shape_product(x, axis, x->rank)));
}

static npu_order permutation(const npu_node *node)
{
    int rank = npu_input_shape(node, 0)->rank;
    npu_ints perm = npu_attr_ints(node, "perm");
    if (perm.count && npu_node_axes(node, perm, rank) != (1U << rank) - 1)
        NPU_INVALID(node, "'perm' has %" PRId64 " axes; expected %d", perm.count, rank);
    npu_order order = {0};
    for (int d = 0; d < rank; d++)
        order.axes[d] =
            (int8_t)(perm.count ? npu_node_axis(node, perm.items[d], rank) : rank - 1 - d);
    return order;
}

static void infer_transpose(npu_node *node)
{
    npu_give_shape(node, npu_shape_transposed(npu_input_shape(node, 0), permutation(node)));
}

static npu_value *lower_transpose(npu_lowering *l)
{
    return npu_value_transpose(l, l->inputs[0], permutation(l->node));
}

static void infer_concat(npu_node *node)
{
    if (node->opset >= 4)
        npu_attr_need(node, "axis");
    npu_shape shape = *npu_input_shape(node, 0);
    int axis = npu_node_own_axis(node, 1);
    bool has_fixed_part = node->inputs.items[0]->is_fixed;
    for (size_t i = 1; i < node->inputs.count; i++) {
        npu_shape_join(node->scope, &shape, npu_input_shape(node, i), axis);
        has_fixed_part |= node->inputs.items[i]->is_fixed;
    }
    npu_give_shape(node, shape);
    node->traits |= has_fixed_part ? 0 : NPU_KEEPS_RANGE;
}

static npu_value *lower_concat(npu_lowering *l)
{
    return npu_value_concat(l, l->inputs, l->input_count, npu_node_own_axis(l->node, 1));
}

/* Where each part starts, and then where the last ends. */
static const int64_t *split_bounds(const npu_node *node)
{
    int axis = npu_node_own_axis(node, 0);
    int64_t size = npu_input_shape(node, 0)->dims[axis], parts = (int64_t)node->outputs.count;
    npu_ints sizes = npu_node_ints(node, "split", 1);
    int64_t asked = sizes.count ? sizes.count : npu_attr_int(node, "num_outputs", parts);
    if (asked != parts)
        NPU_INVALID(node, "it makes %" PRId64 " parts, but has %" PRId64 " outputs", asked, parts);
    int64_t *bounds = NPU_NEW(node->scope, int64_t, (size_t)parts + 1);
    bool fits = sizes.count || node->opset >= 18 || size % parts == 0;
    for (int i = 0; fits && i < parts; i++) {
        int64_t left = size - bounds[i];
        int64_t count = sizes.count ? sizes.items[i] : npu_min(npu_ceil_div(size, parts), left);
        fits = count >= 0 && count <= left;
        bounds[i + 1] = fits ? bounds[i] + count : 0;
    }
    if (!fits || bounds[parts] != size)
        NPU_INVALID(node, "its parts do not add up to the %" PRId64 " elements of axis %d", size,
                    axis);
    return bounds;
}

static void infer_split(npu_node *node)
{
    const int64_t *bounds = split_bounds(node);
    npu_shape shape = *npu_input_shape(node, 0);
    for (size_t i = 0; i < node->outputs.count; i++) {
        shape.dims[npu_node_own_axis(node, 0)] = bounds[i + 1] - bounds[i];
        npu_give(node, i, npu_input_type(node, 0), shape);
    }
}

static npu_value *lower_split(npu_lowering *l)
{
    const int64_t *bounds = split_bounds(l->node);
    for (int i = 0; i < l->output_count; i++)
        l->outputs[i] = npu_value_slice(l, l->inputs[0], npu_node_own_axis(l->node, 0), bounds[i],
                                        bounds[i + 1] - bounds[i]);
    return l->outputs[0];
}

// clang-format off
const npu_operator npu_shape_operators[] = {
    {"Identity", NULL, lower_identity, {1, 1, NPU_ANY_TYPE, 1}, .traits = NPU_VIEW},
    {"Reshape", infer_reshape, npu_lower_reshape, {1, 2, NPU_ANY_TYPE, 1}, "allowzero shape", .traits = NPU_VIEW},
    {"Flatten", infer_flatten, npu_lower_reshape, {1, 1, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_VIEW},
    {"Transpose", infer_transpose, lower_transpose, {1, 1, NPU_ANY_TYPE, 1}, "perm", .traits = NPU_VIEW},
    {"Concat", infer_concat, lower_concat, {1, NPU_MANY, NPU_ANY_TYPE, NPU_MANY}, "axis", NPU_MOVES | NPU_MIXES,
     .data = NPU_ALL_INPUTS},
    {"Split", infer_split, lower_split, {1, 2, NPU_ANY_TYPE, 1}, "axis num_outputs split", .traits = NPU_VIEW},
    {0},
};
// clang-format on
