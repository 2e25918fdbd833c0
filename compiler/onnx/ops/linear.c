/* Convolutions and matrix products. */
#include "compiler/onnx/ops/ops.h"

static int64_t check_conv(npu_lowering *l, const npu_value *x, const npu_value *weights)
{
    npu_node_need_rank(l, x, "its input", 3, 5);
    npu_node_need_rank(l, weights, "its weight", x->shape.rank, x->shape.rank);
    const int64_t *w = weights->shape.dims;
    int64_t groups = npu_attr_int(l, "group", 1);
    if (groups < 1 || w[0] % groups || x->shape.dims[1] % groups ||
        x->shape.dims[1] / groups != w[1])
        NPU_INVALID(l, "a weight of shape %s does not fit an input of shape %s with group %" PRId64,
                    npu_shape_text(&weights->shape).text, npu_shape_text(&x->shape).text, groups);
    return groups;
}

npu_value *npu_ops_add_bias(npu_lowering *l, npu_value *y, npu_value *bias)
{
    if (!bias)
        return y;
    if (bias->shape.rank != 1 || bias->shape.dims[0] != y->shape.dims[1])
        NPU_INVALID(l, "its bias has shape %s; expected %" PRId64,
                    npu_shape_text(&bias->shape).text, y->shape.dims[1]);
    return npu_value_binary(l, NPU_IR_FADD, y, npu_value_align(l, bias, 1, y->shape.rank));
}

static int add_dim(npu_lowering *l, npu_contraction *c, int64_t extent, npu_ir_role role)
{
    return npu_step_dim(l, &c->loops, extent, role);
}

npu_contraction npu_ops_conv_loops(npu_lowering *l, npu_value *x, npu_value *weights)
{
    int64_t groups = check_conv(l, x, weights);
    int rank = x->shape.rank;
    const int64_t *w = weights->shape.dims;
    npu_window window = npu_ops_window(l, &x->shape, npu_ops_kernel(l, weights));
    npu_order order = npu_order_channels_last(rank);
    npu_contraction c = {.a = {x, .order = order},
                         .b = {weights, .order = order},
                         .copies_inputs = true,
                         .shape = {rank, {x->shape.dims[0], w[0]}},
                         .order = order};

    int sample = add_dim(l, &c, x->shape.dims[0], NPU_IR_ROW);
    npu_walk_move(&c.a.walk, sample, 0, 1);
    npu_walk_move(&c.walk, sample, 0, 1);
    for (int axis = 2; axis < rank; axis++) {
        c.shape.dims[axis] = window.axes[axis].outputs;
        int position = add_dim(l, &c, c.shape.dims[axis], NPU_IR_ROW);
        npu_walk_move(&c.a.walk, position, axis, window.axes[axis].stride);
        npu_walk_move(&c.walk, position, axis, 1);
        c.a.walk.origin[axis] = -window.axes[axis].pad_before;
    }
    int group = add_dim(l, &c, groups, NPU_IR_PARALLEL);
    npu_walk_move(&c.a.walk, group, 1, w[1]);
    npu_walk_move(&c.b.walk, group, 0, w[0] / groups);
    npu_walk_move(&c.walk, group, 1, w[0] / groups);
    int filter = add_dim(l, &c, w[0] / groups, NPU_IR_COLUMN);
    npu_walk_move(&c.b.walk, filter, 0, 1);
    npu_walk_move(&c.walk, filter, 1, 1);
    c.channel_dims = 1U << group | 1U << filter;
    for (int i = 1; i < rank; i++) {
        int axis = order.axes[i], tap = add_dim(l, &c, w[axis], NPU_IR_REDUCED_DIM);
        npu_walk_move(&c.a.walk, tap, axis, axis == 1 ? 1 : window.axes[axis].dilation);
        npu_walk_move(&c.b.walk, tap, axis, 1);
    }
    return c;
}

npu_value *npu_ops_conv(npu_lowering *l, npu_value *x, npu_value *weights, npu_value *bias)
{
    npu_contraction c = npu_ops_conv_loops(l, x, weights);
    return npu_ops_add_bias(l, npu_contract(l, &c), bias);
}

static npu_value *lower_conv(npu_lowering *l)
{
    return npu_ops_conv(l, l->inputs[0], npu_node_input(l, 1), npu_node_optional(l, 2));
}

static npu_order last_two_swapped(int rank)
{
    npu_order order = npu_order_row_major();
    order.axes[rank - 2] = (int8_t)(rank - 1);
    order.axes[rank - 1] = (int8_t)(rank - 2);
    return order;
}

/* Moves a factor along the axis that broadcasting lines up with axis `d` of the result. */
static bool move_in_batch(npu_factor *factor, int d, int rank)
{
    int axis = d - (rank - factor->value->shape.rank);
    bool moves = axis >= 0 && factor->value->shape.dims[axis] != 1;
    if (moves)
        npu_walk_move(&factor->walk, d, axis, 1);
    return moves;
}

npu_contraction npu_ops_matmul_loops(npu_lowering *l, npu_value *a, npu_value *b)
{
    npu_node_need_rank(l, a, "its first input", 1, NPU_MAX_RANK);
    npu_node_need_rank(l, b, "its second input", 1, NPU_MAX_RANK);
    if (a->shape.rank == 1)
        a = npu_value_reshape(l, a, &(npu_shape){2, {1, a->shape.dims[0]}});
    if (b->shape.rank == 1)
        b = npu_value_align(l, b, 0, 2);
    int a_rank = a->shape.rank, b_rank = b->shape.rank;
    int64_t depth = a->shape.dims[a_rank - 1];
    if (depth != b->shape.dims[b_rank - 2])
        NPU_INVALID(l, "matrices of shapes %s and %s cannot be multiplied",
                    npu_shape_text(&a->shape).text, npu_shape_text(&b->shape).text);
    npu_shape a_batch = npu_shape_without(&a->shape, 3U << (a_rank - 2));
    npu_shape b_batch = npu_shape_without(&b->shape, 3U << (b_rank - 2));
    npu_contraction c = {.a = {a, .order = npu_order_row_major()},
                         .b = {b, .order = last_two_swapped(b_rank)},
                         .shape = npu_shape_common(l, &a_batch, &b_batch),
                         .order = npu_order_row_major()};
    c.shape.dims[c.shape.rank++] = a->shape.dims[a_rank - 2];
    c.shape.dims[c.shape.rank++] = b->shape.dims[b_rank - 1];
    int rank = c.shape.rank;
    c.walk = npu_walk_identity(rank);
    for (int d = 0; d < rank - 2; d++) {
        move_in_batch(&c.a, d, rank);
        add_dim(l, &c, c.shape.dims[d],
                move_in_batch(&c.b, d, rank) ? NPU_IR_PARALLEL : NPU_IR_ROW);
    }
    int row = add_dim(l, &c, c.shape.dims[rank - 2], NPU_IR_ROW);
    int column = add_dim(l, &c, c.shape.dims[rank - 1], NPU_IR_COLUMN);
    int inner = add_dim(l, &c, depth, NPU_IR_REDUCED_DIM);
    npu_walk_move(&c.a.walk, row, a_rank - 2, 1);
    npu_walk_move(&c.a.walk, inner, a_rank - 1, 1);
    npu_walk_move(&c.b.walk, inner, b_rank - 2, 1);
    npu_walk_move(&c.b.walk, column, b_rank - 1, 1);
    c.channel_dims = 1U << column;
    return c;
}

npu_value *npu_ops_matmul_result(npu_lowering *l, npu_value *y, const npu_value *a,
                                 const npu_value *b)
{
    unsigned added = (unsigned)((a->shape.rank == 1) | (b->shape.rank == 1) << 1);
    npu_shape shape = npu_shape_without(&y->shape, added << (y->shape.rank - 2));
    return npu_value_reshape(l, y, &shape);
}

npu_value *npu_ops_matmul(npu_lowering *l, npu_value *a, npu_value *b)
{
    npu_contraction c = npu_ops_matmul_loops(l, a, b);
    return npu_ops_matmul_result(l, npu_contract(l, &c), a, b);
}

static npu_value *lower_matmul(npu_lowering *l)
{
    return npu_ops_matmul(l, l->inputs[0], npu_node_input(l, 1));
}

static npu_value *gemm_matrix(npu_lowering *l, npu_value *matrix, const char *attribute)
{
    npu_node_need_rank(l, matrix, "a matrix", 2, 2);
    return npu_attr_int(l, attribute, 0) ? npu_value_transpose(l, matrix, last_two_swapped(2))
                                         : matrix;
}

static npu_value *times_attribute(npu_lowering *l, npu_value *x, const char *attribute)
{
    float factor = npu_attr_float(l, attribute, 1);
    return factor == 1 ? x
                       : npu_value_binary(l, NPU_IR_FMUL, x, npu_value_scalar(l, x->type, factor));
}

npu_value *npu_ops_gemm(npu_lowering *l, npu_value *a, npu_value *b, npu_value *c)
{
    a = gemm_matrix(l, a, "transA");
    npu_value *y = times_attribute(l, npu_ops_matmul(l, a, gemm_matrix(l, b, "transB")), "alpha");
    if (!c || npu_attr_float(l, "beta", 1) == 0)
        return y;
    c = times_attribute(l, c, "beta");
    return npu_value_binary(l, NPU_IR_FADD, y, npu_value_broadcast(l, c, &y->shape));
}

static npu_value *lower_gemm(npu_lowering *l)
{
    return npu_ops_gemm(l, l->inputs[0], npu_node_input(l, 1), npu_node_optional(l, 2));
}

// clang-format off
const npu_operator npu_linear_operators[] = {
    {"Conv", lower_conv, {3, NPU_FLOATS, 3}, .attributes = NPU_WINDOW_ATTRIBUTES " group"},
    {"Gemm", lower_gemm, {3, NPU_FLOATS, 3}, .attributes = "alpha beta broadcast transA transB"},
    {"MatMul", lower_matmul, {2, NPU_FLOATS, 2}, .attributes = ""},
    {0},
};
// clang-format on
