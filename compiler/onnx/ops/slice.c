/* Operators that are a strided view of their input, or a reshape of one. */
#include "compiler/onnx/ops/index.h"

npu_value *npu_ops_unsqueeze(npu_lowering *l, npu_value *x, int axis)
{
    npu_shape shape = x->shape;
    npu_shape_insert(l, &shape, axis, 1);
    return npu_value_reshape(l, x, &shape);
}

npu_value *npu_ops_squeeze(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_shape shape = npu_shape_without(&x->shape, axes);
    return npu_value_reshape(l, x, &shape);
}

npu_value *npu_ops_flip(npu_lowering *l, const npu_value *x, unsigned axes)
{
    npu_walk walk = npu_walk_identity(x->shape.rank);
    for (int d = 0; d < x->shape.rank; d++) {
        if (axes >> d & 1) {
            walk.step[d] = -1;
            walk.origin[d] = x->shape.dims[d] - 1;
        }
    }
    return npu_value_walk(l, x, &x->shape, &walk);
}

npu_value *npu_ops_move_axis(npu_lowering *l, const npu_value *x, int from, int to)
{
    npu_order order = {0};
    for (int d = 0; d < x->shape.rank; d++) {
        int other = d - (d > to);
        order.axes[d] = (int8_t)(d == to ? from : other + (other >= from));
    }
    return npu_value_transpose(l, x, order);
}

static npu_value *lower_squeeze(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints listed = npu_node_ints(l, "axes", 1);
    unsigned axes = npu_node_axes(l, listed, x->shape.rank);
    for (int d = 0; d < x->shape.rank; d++) {
        if (axes >> d & 1 && x->shape.dims[d] != 1)
            NPU_INVALID(l, "axis %d has size %" PRId64 "; expected 1", d, x->shape.dims[d]);
        axes |= (unsigned)(!listed.count && x->shape.dims[d] == 1) << d;
    }
    return npu_ops_squeeze(l, x, axes);
}

static npu_value *lower_unsqueeze(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints listed = npu_node_need_ints(l, "axes", 1);
    npu_onnx_check_rank(l->scope, (size_t)(x->shape.rank + listed.count));
    int rank = x->shape.rank + (int)listed.count;
    unsigned axes = npu_node_axes(l, listed, rank);
    for (int d = 0; d < rank; d++)
        if (axes >> d & 1)
            x = npu_ops_unsqueeze(l, x, d);
    return x;
}

static int64_t clamp_position(int64_t position, int64_t size, int64_t low, int64_t high)
{
    return npu_min(npu_max(position < 0 ? position + size : position, low), high);
}

static npu_value *slice_axis(npu_lowering *l, const npu_value *x, int axis, int64_t start,
                             int64_t end, int64_t step)
{
    if (!step)
        NPU_INVALID(l, "its step on axis %d is 0", axis);
    npu_shape shape = x->shape;
    npu_walk walk = npu_walk_identity(shape.rank);
    int64_t size = shape.dims[axis], last = step > 0 ? size : size - 1;
    start = clamp_position(start, size, 0, last);
    end = clamp_position(end, size, step > 0 ? 0 : -1, last);
    step = npu_min(npu_max(step, -size - 1), size + 1);
    shape.dims[axis] = step > 0 ? npu_ceil_div(npu_max(end - start, 0), step)
                                : npu_ceil_div(npu_max(start - end, 0), -step);
    walk.origin[axis] = start;
    walk.step[axis] = step;
    return npu_value_walk(l, x, &shape, &walk);
}

static npu_value *lower_slice(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints starts = npu_node_need_ints(l, "starts", 1), ends = npu_node_need_ints(l, "ends", 2);
    npu_ints axes = npu_node_ints(l, "axes", 3), steps = npu_node_ints(l, "steps", 4);
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        NPU_INVALID(l, "its starts, ends, axes and steps differ in length");
    npu_node_axes(l, axes, x->shape.rank);
    for (int64_t i = 0; i < starts.count; i++)
        x = slice_axis(l, x, npu_node_axis(l, axes.count ? axes.items[i] : i, x->shape.rank),
                       starts.items[i], ends.items[i], steps.count ? steps.items[i] : 1);
    return x;
}

static npu_value *lower_expand(npu_lowering *l)
{
    npu_shape shape = npu_node_shape(l, 1);
    shape = npu_shape_common(l, &l->inputs[0]->shape, &shape);
    return npu_value_broadcast(l, l->inputs[0], &shape);
}

static npu_value *lower_tile(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_ints repeats = npu_node_need_ints(l, "repeats", 1);
    if (repeats.count != x->shape.rank || l->opset < 6)
        NPU_INVALID(l, "it has %" PRId64 " repeats; expected %d, and opset 6 or later",
                    repeats.count, x->shape.rank);
    for (int d = x->shape.rank - 1; d >= 0; d--) {
        if (repeats.items[d] == 1)
            continue;
        npu_shape copies = x->shape, tiled = x->shape;
        npu_shape_insert(l, &copies, d, repeats.items[d]);
        x = npu_value_broadcast(l, npu_ops_unsqueeze(l, x, d), &copies);
        tiled.dims[d] *= repeats.items[d];
        x = npu_value_reshape(l, x, &tiled);
    }
    return x;
}

/* The axes of an image whose rows and columns are split into blocks, in their order in space. */
enum { BATCH, CHANNEL, ROW, BLOCK_ROW, COLUMN, BLOCK_COLUMN, BLOCKED_RANK };

/* Moves the blocks between space and depth. */
static npu_value *move_blocks(npu_lowering *l, bool to_space)
{
    static const npu_order IN_DEPTH[] = {{{BATCH, BLOCK_ROW, BLOCK_COLUMN, CHANNEL, ROW, COLUMN}},
                                         {{BATCH, CHANNEL, BLOCK_ROW, BLOCK_COLUMN, ROW, COLUMN}}};
    npu_value *x = l->inputs[0];
    npu_node_need_rank(l, x, "its input", 4, 4);
    const int64_t *dims = x->shape.dims, size = npu_attr_int(l, "blocksize", 0);
    if (size < 1 || size > INT32_MAX ||
        (to_space ? dims[1] % (size * size) : dims[2] % size || dims[3] % size))
        NPU_INVALID(l, "shape %s does not divide into blocks of %" PRId64,
                    npu_shape_text(&x->shape).text, size);
    int64_t channels = to_space ? dims[1] / (size * size) : dims[1];
    int64_t rows = to_space ? dims[2] : dims[2] / size,
            columns = to_space ? dims[3] : dims[3] / size;
    npu_shape space = {BLOCKED_RANK, {dims[0], channels, rows, size, columns, size}}, depth = space;
    npu_onnx_check_shape(l->scope, &space);
    npu_order to_depth = IN_DEPTH[npu_attr_choice(l, "mode", "DCR CRD")], from_depth = {0};
    for (int d = 0; d < BLOCKED_RANK; d++) {
        depth.dims[d] = space.dims[to_depth.axes[d]];
        from_depth.axes[to_depth.axes[d]] = (int8_t)d;
    }
    x = npu_value_reshape(l, x, to_space ? &depth : &space);
    npu_shape shape = to_space ? (npu_shape){4, {dims[0], channels, rows * size, columns * size}}
                               : (npu_shape){4, {dims[0], channels * size * size, rows, columns}};
    return npu_value_reshape(l, npu_value_transpose(l, x, to_space ? from_depth : to_depth),
                             &shape);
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
    {"Squeeze", lower_squeeze, {2, NPU_ANY_TYPE, 1}, .attributes = "axes"},
    {"Unsqueeze", lower_unsqueeze, {2, NPU_ANY_TYPE, 1}, .attributes = "axes"},
    {"Slice", lower_slice, {5, NPU_ANY_TYPE, 1}, .attributes = "axes ends starts"},
    {"Expand", lower_expand, {2, NPU_ANY_TYPE, 1}, .attributes = ""},
    {"Tile", lower_tile, {2, NPU_ANY_TYPE, 1}, .attributes = ""},
    {"DepthToSpace", lower_depth_to_space, {1, NPU_ANY_TYPE, 1}, .attributes = "blocksize mode"},
    {"SpaceToDepth", lower_space_to_depth, {1, NPU_ANY_TYPE, 1}, .attributes = "blocksize mode"},
    {0},
};
// clang-format on
