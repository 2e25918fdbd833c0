/* Operators that read or write by index, and those that select. */
#include "compiler/ops/kit/infer.h"
#include "compiler/sizes/rules.h"

/* Input 1, made ready to index axes whose sizes are `limits`: one, or one for each place along its
 * last axis. What is real is checked and counted from the start, and the tail is 0. */
static npu_edge *positions(const npu_sizing *s, const npu_sizes *own, const npu_size *limits,
                           int count)
{
    npu_need_indices(s->node, 1);
    npu_edge *indices = npu_fill_tails(s, s->inputs.items[1], own, ~0U, 0);
    bool is_known = true;
    for (int i = 0; i < count; i++)
        is_known &= npu_dimension_is_number(limits[i]);
    if (is_known && npu_node_is(s->node, "Gather GatherElements GatherND"))
        return indices;
    npu_edge *sizes = npu_sizing_tensor(s, count == 1 ? (npu_shape){0} : NPU_DIMS(count), limits);
    sizes = PART("Expand", sizes, npu_sizing_list(s, indices->shape));
    return PART("Position", indices, npu_fill_tails(s, sizes, own, ~0U, 1));
}

static void gather(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = npu_input_sizes(s, 1), result = {0};
    int axis = npu_node_own_axis(s->node, 0);
    s->inputs.items[1] = positions(s, &indices, &data.of[axis], 1);
    npu_sizes_append(s, &result, &data, 0, axis);
    npu_sizes_append(s, &result, &indices, 0, indices.rank);
    npu_sizes_append(s, &result, &data, axis + 1, data.rank);
    npu_finish_on_bounds(s, result);
}

/* The sizes of the indices of GatherElements or ScatterElements, which off the node's axis may be
 * no larger than the data's. */
static npu_sizes element_sizes(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = npu_input_sizes(s, 1);
    npu_node_need_rank(s->node, 1, "input 'indices'", data.rank, data.rank);
    for (int d = 0; d < data.rank; d++) {
        npu_size *size = &indices.of[d], excess = GREATER(MINUS(*size, data.of[d]), KNOWN(0));
        if (d == npu_node_own_axis(s->node, 0) || npu_dimension_is_number(excess))
            continue;
        if (!npu_dimension_is_number(*size))
            *size = LESSER(*size, KNOWN(data.of[d]->most));
        s->inputs.items[1] = npu_fit_provided(s, s->inputs.items[1], d, *size, excess);
    }
    return indices;
}

static void gather_elements(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = element_sizes(s);
    s->inputs.items[1] = positions(s, &indices, &data.of[npu_node_own_axis(s->node, 0)], 1);
    npu_finish_on_bounds(s, indices);
}

/* The number of indices in a tuple. */
static int tuple_length(const npu_sizing *s, int first)
{
    const npu_shape *indices =
        npu_node_need_rank(s->node, 1, "input 'indices'", first + 1, NPU_MAX_RANK);
    int64_t length = indices->dims[indices->rank - 1];
    npu_need_known_axes(s, 1, 1U << (indices->rank - 1));
    if (length < 1 || length > npu_input_shape(s->node, 0)->rank - first)
        NPU_INVALID(s, "indices of shape %s do not fit data of shape %s",
                    npu_shape_text(indices).text, npu_shape_text(npu_input_shape(s->node, 0)).text);
    return (int)length;
}

/* Makes an axis of one input agree with an axis of another. Gives their size. */
static npu_size join(npu_sizing *s, size_t a, int a_axis, npu_size a_size, size_t b, int b_axis)
{
    npu_size b_size = npu_input_sizes(s, b).of[b_axis], size = npu_size_agreed(a_size, b_size);
    s->inputs.items[a] = npu_conform(s, s->inputs.items[a], a_axis, a_size, size);
    s->inputs.items[b] = npu_conform(s, s->inputs.items[b], b_axis, b_size, size);
    return size;
}

static void gather_nd(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = npu_input_sizes(s, 1);
    int batch = npu_node_axis(s->node, npu_attr_int(s->node, "batch_dims", 0), data.rank);
    int length = tuple_length(s, batch);
    for (int d = 0; d < batch; d++)
        indices.of[d] = join(s, 0, d, data.of[d], 1, d);
    s->inputs.items[1] = positions(s, &indices, &data.of[batch], length);
    indices.rank--;
    npu_sizes_append(s, &indices, &data, batch + length, data.rank);
    npu_finish_on_bounds(s, indices);
}

/* The tail's updates go to a spare place after the data's last along the axis. */
static void scatter(npu_sizing *s, int axis, const npu_sizes *indices, int length)
{
    npu_edge *data = s->inputs.items[0];
    int64_t spare[NPU_MAX_RANK] = {data->shape.dims[axis]};
    for (int d = 0; d < indices->rank; d++) {
        if (npu_dimension_is_number(indices->of[d]))
            continue;
        s->inputs.items[0] = npu_fit(s, s->inputs.items[0], axis, spare[0] + 1);
        s->inputs.items[1] =
            npu_fill_tail_with(s, s->inputs.items[1], d, indices->of[d],
                               npu_sizing_constant(s, NPU_I64, NPU_DIMS(length), spare));
    }
    npu_finish_on_bounds(s, npu_input_sizes(s, 0));
}

static void scatter_elements(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = element_sizes(s);
    int axis = npu_node_own_axis(s->node, 0);
    npu_node_need_rank(s->node, 2, "input 'updates'", data.rank, data.rank);
    for (int d = 0; d < indices.rank; d++)
        indices.of[d] = join(s, 1, d, indices.of[d], 2, d);
    s->inputs.items[1] = positions(s, &indices, &data.of[axis], 1);
    scatter(s, axis, &indices, 1);
}

static void scatter_nd(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), indices = npu_input_sizes(s, 1),
              updates = npu_input_sizes(s, 2);
    int length = tuple_length(s, 0), listed = indices.rank - 1, rank = listed + data.rank - length;
    npu_node_need_rank(s->node, 2, "input 'updates'", rank, rank);
    for (int d = 0; d < listed; d++)
        indices.of[d] = join(s, 1, d, indices.of[d], 2, d);
    for (int d = listed; d < rank; d++)
        s->inputs.items[2] =
            npu_conform(s, s->inputs.items[2], d, updates.of[d], data.of[d - listed + length]);
    s->inputs.items[1] = positions(s, &indices, data.of, length);
    scatter(s, 0, &indices, length);
}

static void one_hot(npu_sizing *s)
{
    npu_sizes indices = npu_input_sizes(s, 0), result = {0};
    int axis = npu_node_axis(s->node, npu_attr_int(s->node, "axis", -1), indices.rank + 1);
    npu_need_known_inputs(s, 1);
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &indices, ~0U, 0);
    npu_sizes_append(s, &result, &indices, 0, axis);
    npu_sizes_append(s, &result, &(npu_sizes){0}, 0, 1);
    npu_sizes_append(s, &result, &indices, axis, indices.rank);
    npu_finish_on_bounds(s, result);
}

static void non_zero(npu_sizing *s)
{
    npu_sizes sizes = npu_input_sizes(s, 0);
    s->inputs.items[0] = npu_fill_tails(s, s->inputs.items[0], &sizes, ~0U, 0);
    npu_finish_on_bounds(s, (npu_sizes){0});
}

static void compress(npu_sizing *s)
{
    npu_sizes data = npu_input_sizes(s, 0), result = data;
    npu_node_need_rank(s->node, 1, "its condition", 1, 1);
    if (!NPU_ATTR(s->node, "axis", INT)) {
        result = (npu_sizes){1, {npu_sizes_product(s, &data, 0, data.rank)}};
        s->inputs.items[0] = npu_regroup(s, s->inputs.items[0], &data, &result);
    }
    int axis = npu_node_axis(s->node, npu_attr_int(s->node, "axis", 0), result.rank);
    npu_size length = LESSER(result.of[axis], npu_input_sizes(s, 1).of[0]);
    s->inputs.items[1] = npu_fill_tail_with(s, s->inputs.items[1], 0, length, NULL);
    result.of[axis] = NULL;
    npu_finish_on_bounds(s, result);
}

/* A box whose score is NaN is never selected. */
static void suppress(npu_sizing *s)
{
    npu_node_need_rank(s->node, 0, "input 'boxes'", 3, 3);
    npu_node_need_rank(s->node, 1, "input 'scores'", 3, 3);
    npu_need_known_axes(s, 0, 1U << 2);
    npu_need_known_inputs(s, 2);
    npu_sizes boxes = npu_input_sizes(s, 0), scores = npu_input_sizes(s, 1);
    scores.of[0] = join(s, 0, 0, boxes.of[0], 1, 0);
    scores.of[2] = join(s, 0, 1, boxes.of[1], 1, 2);
    s->inputs.items[1] = npu_fill_tails(s, s->inputs.items[1], &scores, ~0U, NAN);
    npu_finish_on_bounds(s, (npu_sizes){0});
}

const npu_size_rule npu_indexing_rules[] = {
    {"Gather", .apply = gather},
    {"GatherElements", .apply = gather_elements},
    {"GatherND", .apply = gather_nd},
    {"Scatter ScatterElements", .apply = scatter_elements},
    {"ScatterND", .apply = scatter_nd},
    {"OneHot", .apply = one_hot},
    {"NonZero", .apply = non_zero},
    {"Compress", .apply = compress},
    {"NonMaxSuppression", .apply = suppress},
    {0},
};
