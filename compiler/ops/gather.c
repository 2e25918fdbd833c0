/* Reading by index. */
#include "base/text.h"
#include "compiler/ir/term.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* NULL unless the indices are evenly spaced, which makes the result a view. */
static npu_value *gather_evenly(npu_lowering *l, npu_value *data, npu_value *indices, int axis)
{
    int64_t size = data->shape.dims[axis], count = npu_value_count(indices);
    const int64_t *known = npu_known_indices(l, indices, -size, size);
    if (!known || !count)
        return NULL;
    int64_t first = (known[0] + size) % size, step = (known[count > 1] + size) % size - first;
    for (int64_t i = 0; i < count; i++)
        if ((known[i] + size) % size != first + i * step)
            return NULL;
    npu_walk walk = {0};
    npu_shape shape = npu_gathered_shape(l->scope, &walk, &data->shape, axis, &indices->shape, 0);
    walk.origin[axis] = first;
    for (int d = 0; d < indices->shape.rank; d++)
        npu_walk_move(&walk, axis + d, axis,
                      step * npu_shape_product(&indices->shape, d + 1, indices->shape.rank));
    return npu_value_walk(l, data, &shape, &walk);
}

static void infer_gather(npu_node *node)
{
    npu_need_indices(node, 1);
    npu_give_shape(node,
                   npu_gathered_shape(node->scope, &(npu_walk){0}, npu_input_shape(node, 0),
                                      npu_node_own_axis(node, 0), npu_input_shape(node, 1), 0));
}

static npu_value *lower_gather(npu_lowering *l)
{
    npu_value *data = l->inputs[0], *indices = l->inputs[1];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *view = gather_evenly(l, data, indices, axis);
    return view
               ? view
               : npu_ops_gather(l, data, npu_ops_indices(l, indices, data->shape.dims[axis]), axis);
}

static void infer_gather_elements(npu_node *node)
{
    npu_need_element_indices(node);
    npu_give_shape(node, *npu_input_shape(node, 1));
}

static npu_value *lower_gather_elements(npu_lowering *l)
{
    npu_value *data = l->inputs[0];
    int axis = npu_node_own_axis(l->node, 0);
    npu_value *indices = npu_ops_indices(l, l->inputs[1], data->shape.dims[axis]);
    return npu_ops_gather_elements(l, data, indices, axis);
}

static int batch_axes(const npu_node *node)
{
    return npu_node_axis(node, npu_attr_int(node, "batch_dims", 0), npu_input_shape(node, 0)->rank);
}

static void infer_gather_nd(npu_node *node)
{
    npu_give_shape(node, npu_picked_shape(node, batch_axes(node)));
}

static npu_value *lower_gather_nd(npu_lowering *l)
{
    npu_value *data = l->inputs[0], *indices = l->inputs[1];
    int batch = batch_axes(l->node);
    npu_value *flat = npu_ops_flat_indices(l, &data->shape, batch, indices);
    int end = batch + (int)indices->shape.dims[flat->shape.rank];
    return npu_ops_gather_batched(l, npu_ops_merge_axes(l, data, batch, end), flat, batch, batch);
}

static npu_term *reversed_time(npu_lowering *l, npu_term *const *x)
{
    int axis =
        npu_node_axis(l->node, npu_attr_int(l->node, "time_axis", 0), l->inputs[0]->shape.rank);
    npu_term *time = x[0];
    npu_term *length = npu_term_at_most(l, x[1], l->inputs[0]->shape.dims[axis], "sequence length");
    return CHOOSE(OP2(LT, time, length), OP2(SUB, OP2(SUB, length, WHOLE(1)), time), time);
}

static void infer_reverse_sequence(npu_node *node)
{
    npu_need_type(node, 1, NPU_I64);
    npu_node_need_rank(node, 1, "input 'sequence_lens'", 1, 1);
    npu_infer_same(node);
}

static npu_value *lower_reverse_sequence(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *lengths = l->inputs[1];
    int rank = x->shape.rank;
    int time = npu_node_axis(l->node, npu_attr_int(l->node, "time_axis", 0), rank);
    int batch = npu_node_axis(l->node, npu_attr_int(l->node, "batch_axis", 1), rank);
    if (time == batch)
        NPU_INVALID(l, "its time and batch axes are both %d", time);
    npu_value *source = npu_ops_apply(l, NPU_I32, reversed_time,
                                      npu_value_positions(l, x->shape.dims[time], time, rank),
                                      npu_value_align(l, lengths, batch, rank), NULL);
    return npu_ops_gather_elements(l, x, npu_value_broadcast(l, source, &x->shape), time);
}

// clang-format off
const npu_operator npu_gather_operators[] = {
    {"Gather", infer_gather, lower_gather, {2, 2, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_VIEW},
    {"GatherElements", infer_gather_elements, lower_gather_elements, {2, 2, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_MOVES},
    {"GatherND", infer_gather_nd, lower_gather_nd, {2, 2, NPU_ANY_TYPE, 1}, "batch_dims", .traits = NPU_MOVES},
    {"ReverseSequence", infer_reverse_sequence, lower_reverse_sequence, {2, 2, NPU_ANY_TYPE, 1}, "batch_axis time_axis",
     .traits = NPU_MOVES},
    {0},
};
// clang-format on
