/* Operators that are a strided view of their input, or a reshape of one. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

static void infer_squeeze(npu_node *node)
{
    const npu_shape *x = npu_input_shape(node, 0);
    npu_ints listed = npu_node_ints(node, "axes", 1);
    unsigned axes = npu_node_axes(node, listed, x->rank);
    for (int d = 0; d < x->rank; d++) {
        if (axes >> d & 1 && x->dims[d] != 1)
            NPU_INVALID(node, "axis %d has size %" PRId64 "; expected 1", d, x->dims[d]);
        axes |= (unsigned)(!listed.count && x->dims[d] == 1) << d;
    }
    npu_give_shape(node, npu_shape_without(x, axes));
}

static unsigned added_axes(const npu_node *node)
{
    npu_ints listed = npu_node_need_ints(node, "axes", 1);
    int64_t rank = npu_input_shape(node, 0)->rank + listed.count;
    npu_check_rank(node->scope, (size_t)rank);
    return npu_node_axes(node, listed, (int)rank);
}

static void infer_unsqueeze(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    unsigned axes = added_axes(node);
    for (int d = 0; axes >> d; d++)
        if (axes >> d & 1)
            npu_shape_insert(node->scope, &shape, d, 1);
    npu_give_shape(node, shape);
}

static int64_t clamp_position(int64_t position, int64_t size, int64_t low, int64_t high)
{
    return npu_min(npu_max(position < 0 ? position + size : position, low), high);
}

typedef struct {
    npu_shape shape;
    npu_walk walk;
    unsigned axes; /* that it cuts */
} slice;

static void slice_axis(const npu_node *node, slice *s, int axis, int64_t start, int64_t end,
                       int64_t step)
{
    if (!step)
        NPU_INVALID(node, "its step on axis %d is 0", axis);
    int64_t size = s->shape.dims[axis], last = step > 0 ? size : size - 1;
    start = clamp_position(start, size, 0, last);
    end = clamp_position(end, size, step > 0 ? 0 : -1, last);
    step = npu_min(npu_max(step, -size - 1), size + 1);
    s->shape.dims[axis] = step > 0 ? npu_ceil_div(npu_max(end - start, 0), step)
                                   : npu_ceil_div(npu_max(start - end, 0), -step);
    s->walk.origin[axis] = start;
    s->walk.step[axis] = step;
    s->axes |= 1U << axis;
}

static slice read_slice(const npu_node *node)
{
    const npu_shape *x = npu_input_shape(node, 0);
    npu_ints starts = npu_node_need_ints(node, "starts", 1);
    npu_ints ends = npu_node_need_ints(node, "ends", 2);
    npu_ints axes = npu_node_ints(node, "axes", 3), steps = npu_node_ints(node, "steps", 4);
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        NPU_INVALID(node, "its starts, ends, axes and steps differ in length");
    npu_node_axes(node, axes, x->rank);
    slice s = {*x, npu_walk_identity(x->rank), 0};
    for (int64_t i = 0; i < starts.count; i++)
        slice_axis(node, &s, npu_node_axis(node, axes.count ? axes.items[i] : i, x->rank),
                   starts.items[i], ends.items[i], steps.count ? steps.items[i] : 1);
    return s;
}

static void infer_slice(npu_node *node)
{
    npu_give_shape(node, read_slice(node).shape);
}

static npu_value *lower_slice(npu_lowering *l)
{
    slice s = read_slice(l->node);
    return npu_value_walk(l, l->inputs[0], &s.shape, &s.walk);
}

static void infer_expand(npu_node *node)
{
    npu_shape shape = npu_node_shape(node, 1);
    npu_give_shape(node, npu_shape_common(node->scope, npu_input_shape(node, 0), &shape));
}

static npu_value *lower_expand(npu_lowering *l)
{
    return npu_value_broadcast(l, l->inputs[0], &npu_result(l)->shape);
}

static void infer_tile(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    npu_ints repeats = npu_node_need_ints(node, "repeats", 1);
    if (repeats.count != shape.rank || node->opset < 6)
        NPU_INVALID(node, "it has %" PRId64 " repeats; expected %d, and opset 6 or later",
                    repeats.count, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = npu_check_shape(node->scope, &NPU_DIMS(repeats.items[d], shape.dims[d]));
    npu_give_shape(node, shape);
}

static npu_value *lower_tile(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints repeats = npu_node_need_ints(l->node, "repeats", 1);
    for (int d = x->shape.rank - 1; d >= 0; d--) {
        if (repeats.items[d] == 1)
            continue;
        npu_shape copies = x->shape, tiled = x->shape;
        npu_shape_insert(l->scope, &copies, d, repeats.items[d]);
        x = npu_value_broadcast(l, npu_ops_unsqueeze(l, x, d), &copies);
        tiled.dims[d] *= repeats.items[d];
        x = npu_value_reshape(l, x, &tiled);
    }
    return x;
}

/* The axes of an image whose rows and columns are split into blocks, in their order in space. */
enum { BATCH, CHANNEL, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN, BLOCKED_RANK };

static int64_t block_size(const npu_node *node, bool to_space)
{
    const npu_shape *x = npu_input_shape(node, 0);
    int64_t size = npu_attr_int(node, "blocksize", 0);
    if (size < 1 || size > INT32_MAX ||
        (to_space ? x->dims[1] % (size * size) : x->dims[2] % size || x->dims[3] % size))
        NPU_INVALID(node, "shape %s does not divide into blocks of %" PRId64,
                    npu_shape_text(x).text, size);
    return size;
}

static void infer_depth_to_space(npu_node *node)
{
    const int64_t *x = npu_node_need_rank(node, 0, "its input", 4, 4)->dims;
    int64_t size = block_size(node, true);
    npu_check_shape(node->scope, &NPU_DIMS(x[2], size, x[3], size));
    npu_give_shape(node, NPU_DIMS(x[0], x[1] / (size * size), x[2] * size, x[3] * size));
}

static void infer_space_to_depth(npu_node *node)
{
    const int64_t *x = npu_node_need_rank(node, 0, "its input", 4, 4)->dims;
    int64_t size = block_size(node, false);
    int64_t channels = npu_check_shape(node->scope, &NPU_DIMS(x[1], size, size));
    npu_give_shape(node, NPU_DIMS(x[0], channels, x[2] / size, x[3] / size));
}

/* Moves the blocks between space and depth. */
static npu_value *move_blocks(npu_lowering *l, bool to_space)
{
    static const npu_order IN_DEPTH[] = {{{BATCH, BLOCK_ROW, BLOCK_COLUMN, CHANNEL, ROW, COLUMN}},
                                         {{BATCH, CHANNEL, BLOCK_ROW, BLOCK_COLUMN, ROW, COLUMN}}};
    const npu_shape *result = &npu_result(l)->shape;
    const int64_t *image = to_space ? result->dims : l->inputs[0]->shape.dims;
    int64_t size = block_size(l->node, to_space);
    npu_order to_depth = IN_DEPTH[npu_attr_choice(l->node, "mode", "DCR CRD")];
    npu_shape space = NPU_DIMS(image[0], image[1], image[2] / size, size, image[3] / size, size);
    npu_shape depth = npu_shape_transposed(&space, to_depth);
    npu_value *x = npu_value_reshape(l, l->inputs[0], to_space ? &depth : &space);
    x = npu_value_transpose(l, x, to_space ? npu_order_inverse(to_depth, BLOCKED_RANK) : to_depth);
    return npu_value_reshape(l, x, result);
}

static npu_value *lower_depth_to_space(npu_lowering *l)
{
    return move_blocks(l, true);
}

static npu_value *lower_space_to_depth(npu_lowering *l)
{
    return move_blocks(l, false);
}

// clang-format off
const npu_operator npu_slice_operators[] = {
    {"Squeeze", infer_squeeze, npu_lower_reshape, {1, 2, NPU_ANY_TYPE, 1}, "axes", .traits = NPU_VIEW},
    {"Unsqueeze", infer_unsqueeze, npu_lower_reshape, {1, 2, NPU_ANY_TYPE, 1}, "axes", .traits = NPU_VIEW},
    {"Slice", infer_slice, lower_slice, {1, 5, NPU_ANY_TYPE, 1}, "axes ends starts", .traits = NPU_VIEW},
    {"Expand", infer_expand, lower_expand, {2, 2, NPU_ANY_TYPE, 1}, .traits = NPU_MOVES},
    {"Tile", infer_tile, lower_tile, {2, 2, NPU_ANY_TYPE, 1}, .traits = NPU_VIEW},
    {"DepthToSpace", infer_depth_to_space, lower_depth_to_space, {1, 1, NPU_ANY_TYPE, 1}, "blocksize mode",
     .traits = NPU_VIEW},
    {"SpaceToDepth", infer_space_to_depth, lower_space_to_depth, {1, 1, NPU_ANY_TYPE, 1}, "blocksize mode",
     .traits = NPU_VIEW},
    {0},
};
// clang-format on
