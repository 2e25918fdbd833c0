/* Writing by index, into a copy of the data. */
#include "compiler/lower/scatter.h"
#include "compiler/lower/state.h"
#include "compiler/ops/kit/scatter_reduce.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static npu_scatter_reduction reduction_of(const npu_node *node)
{
    return (npu_scatter_reduction)npu_attr_choice(node, "reduction", "none add mul max min mean");
}

/* The leading corner that the updates reach off the axis. */
static npu_value *corner(npu_lowering *l, npu_value *x, const npu_shape *updates, int axis)
{
    for (int d = 0; d < updates->rank; d++)
        if (d != axis)
            x = npu_value_slice(l, x, d, 0, updates->dims[d]);
    return x;
}

/* `indices` broadcasts to `updates`, which has the data's rank. */
static npu_value *scatter(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                          int axis)
{
    npu_scatter_reduction reduction = reduction_of(l->node);
    if (!npu_value_count(updates))
        return data;
    if (reduction == NPU_SCATTER_REPLACES)
        return npu_ops_scatter(l, data, indices, updates, axis);
    npu_value *reached = corner(l, npu_value_share(l, data), &updates->shape, axis);
    npu_value *combined = npu_ops_scatter_reduce(l, reached, indices, updates, axis, reduction);
    if (npu_value_count(combined) == npu_value_count(data))
        return combined;
    npu_value *y = npu_ops_copy(l, data);
    npu_value_store(l, corner(l, y, &updates->shape, axis), combined);
    return y;
}

static void infer_scatter(npu_node *node, size_t updates, npu_shape shape)
{
    npu_node_input_like(node, updates, npu_input_type(node, 0));
    if (!npu_shape_equal(npu_input_shape(node, updates), &shape))
        NPU_INVALID(node, "its updates have shape %s; expected %s",
                    npu_shape_text(npu_input_shape(node, updates)).text,
                    npu_shape_text(&shape).text);
    if (reduction_of(node) == NPU_SCATTER_AVERAGES && npu_input_type(node, 0) == NPU_BOOL)
        NPU_INVALID(node, "bools have no mean");
    node->traits |= reduction_of(node) == NPU_SCATTER_REPLACES ? NPU_MOVES : NPU_WIDE;
    npu_infer_same(node);
}

static void infer_scatter_elements(npu_node *node)
{
    npu_need_element_indices(node);
    infer_scatter(node, 2, *npu_input_shape(node, 1));
}

static npu_value *lower_scatter_elements(npu_lowering *l)
{
    npu_value *data = l->inputs[0];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *indices = npu_ops_indices(l, l->inputs[1], data->shape.dims[axis]);

    return scatter(l, data, indices, l->inputs[2], axis);
}

static void infer_scatter_nd(npu_node *node)
{
    infer_scatter(node, 2, npu_picked_shape(node, 0));
}

static npu_value *lower_scatter_nd(npu_lowering *l)
{
    npu_value *data = l->inputs[0];
    npu_value *flat = npu_ops_flat_indices(l, &data->shape, 0, l->inputs[1]);
    int listed = flat->shape.rank, indexed = (int)l->inputs[1]->shape.dims[listed];
    npu_value *updates = npu_ops_merge_axes(l, l->inputs[2], 0, listed);
    flat = npu_value_align(l, npu_ops_merge_axes(l, flat, 0, listed), 0, updates->shape.rank);
    npu_value *y = scatter(l, npu_ops_merge_axes(l, data, 0, indexed), flat, updates, 0);
    return npu_value_reshape(l, y, &data->shape);
}

static void infer_tensor_scatter(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    int axis = npu_node_own_axis(node, -2);
    if (!axis)
        NPU_INVALID(node, "its axis is 0, which is the batch");
    shape.dims[axis] = npu_min(npu_input_shape(node, 1)->dims[axis], shape.dims[axis]);
    npu_need_type(node, 2, NPU_I64);
    infer_scatter(node, 1, shape);
}

/* The cache as state, or NULL if it must be copied. */
static npu_value *cache_in_place(npu_lowering *l, int axis)
{
    const npu_value *cache = l->inputs[0];
    if (!npu_state_can_take(l, 0) || !npu_value_count(cache) || cache->shape.rank == NPU_MAX_RANK)
        return NULL;
    npu_state_layout layout = {cache->shape.dims[axis], .axis = axis};
    npu_state *state = npu_state_new(l, cache->type, &cache->shape, layout, false);
    npu_state_take(l, state, 0, 0);
    return state->rows;
}

static npu_value *lower_tensor_scatter(npu_lowering *l)
{
    npu_value *cache = l->inputs[0], *updates = l->inputs[1];
    npu_shape shape = updates->shape;
    int axis = npu_node_own_axis(l->node, -2);
    int64_t size = cache->shape.dims[axis];
    npu_value *places = npu_value_positions(l, shape.dims[axis], axis, shape.rank);
    bool is_circular = npu_attr_choice(l->node, "mode", "linear circular");
    npu_value *state = cache_in_place(l, axis);
    if (state && (!is_circular || !l->inputs[2])) {
        npu_offset start = l->inputs[2]
                               ? npu_offset_of(l, 2, size - shape.dims[axis], "write index")
                               : (npu_offset){0};
        npu_state_write(l, state, updates, axis, start);
        return state;
    }
    if (l->inputs[2]) {
        npu_value *starts = npu_value_align(l, l->inputs[2], 0, shape.rank);
        npu_shape both = npu_shape_common(l->scope, &places->shape, &starts->shape);
        int64_t last = (is_circular ? INT32_MAX : size) - shape.dims[axis];
        npu_term *place = npu_value_term(l, places, &both);
        npu_term *start =
            npu_term_at_most(l, npu_value_term(l, starts, &both), last, "write index");
        places = npu_value_of(l, NPU_I32, &both, OP2(ADD, place, start));
    }
    if (is_circular)
        places =
            npu_value_binary(l, NPU_IR_REM, places, npu_value_scalar(l, NPU_I32, (double)size));
    if (!state)
        return scatter(l, cache, places, updates, axis);
    npu_step_scatter(l, state, places, updates, axis);
    return state;
}

// clang-format off
const npu_operator npu_scatter_operators[] = {
    {"Scatter", infer_scatter_elements, lower_scatter_elements, {3, 3, NPU_ANY_TYPE, 1}, "axis", .data = 1 | 1 << 2},
    {"ScatterElements", infer_scatter_elements, lower_scatter_elements, {3, 3, NPU_ANY_TYPE, 1}, "axis reduction",
     .data = 1 | 1 << 2},
    {"ScatterND", infer_scatter_nd, lower_scatter_nd, {3, 3, NPU_ANY_TYPE, 1}, "reduction", .data = 1 | 1 << 2},
    {"TensorScatter", infer_tensor_scatter, lower_tensor_scatter, {2, 3, NPU_ANY_TYPE, 1}, "axis mode", .data = 1 | 1 << 1},
    {0},
};
// clang-format on
