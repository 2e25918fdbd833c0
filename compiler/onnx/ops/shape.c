/* Operators that only move elements. */
#include "compiler/onnx/ops/ops.h"

static npu_value *lower_identity(npu_lowering *l)
{
    return l->inputs[0];
}

static bool is_nonzero(npu_lowering *l, int input, const char *what, bool fallback)
{
    npu_value *value = npu_node_optional(l, input);
    return value && npu_value_count(value) ? *npu_value_reals(l, value, what) != 0 : fallback;
}

static npu_value *lower_dropout(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    if (is_nonzero(l, 2, "input 'training_mode'", false) && is_nonzero(l, 1, "input 'ratio'", true))
        NPU_UNSUPPORTED(l, "it is in training mode; export the model for inference");
    npu_value *kept = npu_value_scalar(l, l->opset < 10 ? x->type : NPU_BOOL, 1);
    npu_node_set_output(l, 1, npu_value_broadcast(l, kept, &x->shape));
    return x;
}

static npu_value *lower_reshape(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints dims = npu_node_ints(l, "shape", 1);
    if (!dims.items)
        NPU_INVALID(l, "it needs a shape");
    npu_onnx_check_rank(l->scope, (size_t)dims.count);
    npu_shape shape = {.rank = (int)dims.count};
    int inferred = NPU_IR_NONE;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = dims.items[d];
        if (dims.items[d] == 0 && !npu_attr_int(l, "allowzero", 0))
            shape.dims[d] = x->shape.dims[npu_node_axis(l, d, x->shape.rank)];
        if (dims.items[d] == -1 && inferred == NPU_IR_NONE) {
            inferred = d;
            shape.dims[d] = 1;
        }
    }
    int64_t others = npu_onnx_check_shape(l->scope, &shape);
    if (inferred != NPU_IR_NONE && others)
        shape.dims[inferred] = npu_value_count(x) / others;
    return npu_value_reshape(l, x, &shape);
}

static npu_value *lower_flatten(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    int rank = x->shape.rank;
    int64_t given = npu_attr_int(l, "axis", 1);
    int axis = given == rank ? rank : npu_node_axis(l, given, rank);
    npu_shape shape = {
        2, {npu_shape_product(&x->shape, 0, axis), npu_shape_product(&x->shape, axis, rank)}};
    return npu_value_reshape(l, x, &shape);
}

static npu_value *lower_transpose(npu_lowering *l)
{
    int rank = l->inputs[0]->shape.rank;
    npu_ints perm = npu_attr_ints(l, "perm");
    if (perm.count && npu_node_axes(l, perm, rank) != (1U << rank) - 1)
        NPU_INVALID(l, "'perm' has %" PRId64 " axes; expected %d", perm.count, rank);
    npu_order order = {0};
    for (int d = 0; d < rank; d++)
        order.axes[d] = (int8_t)(perm.count ? npu_node_axis(l, perm.items[d], rank) : rank - 1 - d);
    return npu_value_transpose(l, l->inputs[0], order);
}

static npu_value *lower_concat(npu_lowering *l)
{
    if (l->opset >= 4 && !NPU_ATTR(l, "axis", INT))
        NPU_INVALID(l, "it needs the attribute 'axis'");
    int axis = npu_node_axis(l, npu_attr_int(l, "axis", 1), l->inputs[0]->shape.rank);
    return npu_value_concat(l, l->inputs, l->input_count, axis);
}

static npu_value *lower_split(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    int axis = npu_node_axis(l, npu_attr_int(l, "axis", 0), x->shape.rank);
    int64_t size = x->shape.dims[axis], start = 0, parts = l->output_count;
    npu_ints sizes = npu_node_ints(l, "split", 1);
    int64_t asked = sizes.count ? sizes.count : npu_attr_int(l, "num_outputs", parts);
    if (asked != parts)
        NPU_INVALID(l, "it makes %" PRId64 " parts, but has %" PRId64 " outputs", asked, parts);
    bool fits = sizes.count || l->opset >= 18 || size % parts == 0;
    for (int i = 0; fits && i < parts; i++) {
        int64_t count =
            sizes.count ? sizes.items[i] : npu_min(npu_ceil_div(size, parts), size - start);
        fits = count >= 0 && count <= size - start;
        if (fits) {
            l->outputs[i] = npu_value_slice(l, x, axis, start, count);
            start += count;
        }
    }
    if (!fits || start != size)
        NPU_INVALID(l, "its parts do not add up to the %" PRId64 " elements of axis %d", size,
                    axis);
    return l->outputs[0];
}

// clang-format off
const npu_operator npu_shape_operators[] = {
    {"Identity", lower_identity, {1, NPU_ANY_TYPE, 1}, .attributes = ""},
    {"Dropout", lower_dropout, {3, NPU_FLOATS, 1}, .attributes = "is_test ratio seed"},
    {"Reshape", lower_reshape, {2, NPU_ANY_TYPE, 1}, .attributes = "allowzero shape"},
    {"Flatten", lower_flatten, {1, NPU_ANY_TYPE, 1}, .attributes = "axis"},
    {"Transpose", lower_transpose, {1, NPU_ANY_TYPE, 1}, .attributes = "perm"},
    {"Concat", lower_concat, {NPU_MANY, NPU_ANY_TYPE, NPU_MANY}, .attributes = "axis"},
    {"Split", lower_split, {2, NPU_ANY_TYPE, 1}, .attributes = "axis num_outputs split"},
    {0},
};
// clang-format on
