#include "compiler/ops/kit/product.h"

#include <inttypes.h>

#include "compiler/lower/compute.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/ops/kit/infer.h"
#include "compiler/ops/kit/window.h"

void npu_infer_conv_as(npu_node *node, npu_dtype type)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 3, 5);
    const npu_shape *w = npu_node_need_rank(node, 1, "its weight", x->rank, x->rank);
    int64_t groups = npu_attr_int(node, "group", 1);
    if (groups < 1 || w->dims[0] % groups || x->dims[1] % groups ||
        x->dims[1] / groups != w->dims[1])
        NPU_INVALID(node,
                    "a weight of shape %s does not fit an input of shape %s with group %" PRId64,
                    npu_shape_text(w).text, npu_shape_text(x).text, groups);
    npu_window window = npu_ops_window(node, x, npu_ops_kernel(node));
    npu_shape shape = npu_window_shape(&window, x);
    shape.dims[1] = w->dims[0];
    npu_give(node, 0, type, shape);
    npu_count_macs(node,
                   (double)npu_shape_count(&shape) * (double)npu_shape_product(w, 1, w->rank));
}

void npu_need_bias(const npu_node *node)
{
    if (npu_node_optional(node, 2))
        npu_node_need_shape(node, 2, "its bias", NPU_DIMS(node->outputs.items[0]->shape.dims[1]));
}

npu_value *npu_ops_add_bias(npu_lowering *l, npu_value *y, npu_value *bias)
{
    return bias ? npu_value_binary(l, NPU_IR_FADD, y, npu_value_align(l, bias, 1, y->shape.rank))
                : y;
}

static int add_dim(npu_lowering *l, npu_contraction *c, int64_t extent, npu_ir_role role)
{
    return npu_step_dim(l, &c->loops, extent, role);
}

npu_contraction npu_ops_conv_loops(npu_lowering *l, npu_value *x, npu_value *weights)
{
    int64_t groups = npu_attr_int(l->node, "group", 1);
    int rank = x->shape.rank;
    const int64_t *w = weights->shape.dims;
    npu_window window = npu_ops_window(l->node, &x->shape, npu_ops_kernel(l->node));
    npu_order order = npu_order_channels_last(rank);
    npu_contraction c = {.a = {x, .order = order},
                         .b = {weights, .order = order},
                         .copies_inputs = true,
                         .shape = npu_result(l)->shape,
                         .order = npu_result(l)->layout ? *npu_result(l)->layout : order};

    int sample = add_dim(l, &c, x->shape.dims[0], NPU_IR_ROW);
    npu_walk_move(&c.a.walk, sample, 0, 1);
    npu_walk_move(&c.walk, sample, 0, 1);
    for (int axis = 2; axis < rank; axis++) {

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

npu_order npu_last_two_swapped(int rank)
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

/* Of matrices, or stacks of them. */
static npu_shape product_shape(const npu_node *node, const npu_shape *a, const npu_shape *b)
{
    if (a->dims[a->rank - 1] != b->dims[b->rank - 2])
        NPU_INVALID(node, "matrices of shapes %s and %s cannot be multiplied",
                    npu_shape_text(a).text, npu_shape_text(b).text);
    npu_shape a_batch = npu_shape_without(a, 3U << (a->rank - 2));
    npu_shape b_batch = npu_shape_without(b, 3U << (b->rank - 2));
    npu_shape shape = npu_shape_common(node->scope, &a_batch, &b_batch);
    shape.dims[shape.rank++] = a->dims[a->rank - 2];
    shape.dims[shape.rank++] = b->dims[b->rank - 1];
    return shape;
}

static npu_shape without_added_axes(const npu_shape *product, int a_rank, int b_rank)
{
    unsigned added = (unsigned)((a_rank == 1) | (b_rank == 1) << 1);
    return npu_shape_without(product, added << (product->rank - 2));
}

void npu_infer_product(npu_node *node, npu_dtype type, const npu_shape *a, const npu_shape *b)
{
    npu_shape left = a->rank > 1 ? *a : NPU_DIMS(1, a->dims[0]);
    npu_shape right = b->rank > 1 ? *b : NPU_DIMS(b->dims[0], 1);
    npu_shape shape = product_shape(node, &left, &right);
    npu_give(node, 0, type, without_added_axes(&shape, a->rank, b->rank));
    npu_count_macs(node, (double)npu_shape_count(&shape) * (double)a->dims[a->rank - 1]);
}

void npu_infer_matmul_as(npu_node *node, npu_dtype type)
{
    const npu_shape *a = npu_node_need_rank(node, 0, "its first input", 1, NPU_MAX_RANK);
    npu_infer_product(node, type, a,
                      npu_node_need_rank(node, 1, "its second input", 1, NPU_MAX_RANK));
}

npu_contraction npu_ops_matmul_loops(npu_lowering *l, npu_value *a, npu_value *b)
{
    if (a->shape.rank == 1)
        a = npu_value_reshape(l, a, &(npu_shape){2, {1, a->shape.dims[0]}});
    if (b->shape.rank == 1)
        b = npu_value_align(l, b, 0, 2);
    int a_rank = a->shape.rank, b_rank = b->shape.rank;
    int64_t depth = a->shape.dims[a_rank - 1];
    npu_contraction c = {.a = {a, .order = npu_order_row_major()},
                         .b = {b, .order = npu_last_two_swapped(b_rank)},
                         .shape = product_shape(l->node, &a->shape, &b->shape),
                         .order = npu_order_row_major()};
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
    npu_shape shape = without_added_axes(&y->shape, a->shape.rank, b->shape.rank);
    return npu_value_reshape(l, y, &shape);
}
