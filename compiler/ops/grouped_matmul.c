/* GroupedMatMul. The rows that chose one group are brought together in tiles, and each tile meets
 * its group's matrix. Under half of the tiles' rows are idle, however the rows have chosen. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { TOKENS, MATRICES, CHOICES, BIAS };

typedef struct {
    int64_t groups, rows, tile_rows, tiles;
} tiling;

static tiling tiling_of(const npu_node *node)
{
    tiling t = {.groups = npu_input_shape(node, MATRICES)->dims[0],
                .rows = npu_edge_count(npu_node_input(node, CHOICES))};
    t.tile_rows = npu_max(t.rows / npu_max(t.groups, 1), 1);
    t.tiles = (t.rows + t.groups * (t.tile_rows - 1)) / t.tile_rows;
    return t;
}

static void infer_grouped_matmul(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, TOKENS, "its input", 2, 2);
    npu_shape w = *npu_node_need_rank(node, MATRICES, "its weight", 3, 3);
    int64_t chosen = npu_node_need_rank(node, CHOICES, "input 'group_indices'", 2, 2)->dims[1];
    int depth_axis = npu_attr_int(node, "transB", 0) ? 2 : 1;
    int64_t columns = w.dims[3 - depth_axis];
    w.dims[depth_axis] = x->dims[1];
    npu_node_need_shape(node, MATRICES, "its weight", w);
    npu_node_need_shape(node, CHOICES, "input 'group_indices'", NPU_DIMS(x->dims[0], chosen));
    npu_need_indices(node, CHOICES);
    npu_need_type(node, BIAS, npu_input_type(node, 0));
    if (npu_node_optional(node, BIAS))
        npu_node_need_shape(node, BIAS, "its bias", NPU_DIMS(w.dims[0], columns));
    npu_give_shape(node, NPU_DIMS(x->dims[0], chosen, columns));
    tiling t = tiling_of(node);
    npu_count_macs(node, (double)(t.tiles * t.tile_rows) * (double)x->dims[1] * (double)columns);
}

static npu_value *with_number(npu_lowering *l, int kind, npu_value *x, int64_t number)
{
    return npu_value_binary(l, kind, x, npu_value_scalar(l, NPU_I32, (double)number));
}

typedef struct {
    npu_value *slots;  /* each row's place among those of all tiles */
    npu_value *groups; /* of each tile */
} seating;

static seating seat_rows(npu_lowering *l, tiling t, npu_value *choices)
{
    npu_value *own = npu_ops_unsqueeze(l, choices, 0);
    npu_value *is_member =
        npu_value_binary(l, NPU_IR_EQ, own, npu_value_positions(l, t.groups, 0, 2));
    npu_value *members = npu_ops_running(l, is_member, 1, NPU_IR_ADD, false, false);
    npu_value *counts = npu_value_slice(l, members, 1, t.rows - 1, 1);
    npu_value *tiles = with_number(
        l, NPU_IR_DIV, with_number(l, NPU_IR_ADD, counts, t.tile_rows - 1), t.tile_rows);
    npu_value *firsts = npu_ops_running(l, tiles, 0, NPU_IR_ADD, true, false);
    npu_value *slots =
        npu_value_binary(l, NPU_IR_ADD, members, with_number(l, NPU_IR_MUL, firsts, t.tile_rows));
    slots = npu_value_reduce(l, npu_value_binary(l, NPU_IR_MUL, slots, is_member), 1, NPU_IR_ADD);
    npu_value *is_later =
        npu_value_binary(l, NPU_IR_LT, npu_value_positions(l, t.tiles, 1, 2), firsts);
    npu_value *later = npu_ops_squeeze(l, npu_value_reduce(l, is_later, 1, NPU_IR_ADD), 1);
    return (seating){
        npu_value_share(l, with_number(l, NPU_IR_SUB, npu_ops_squeeze(l, slots, 1), 1)),
        npu_value_binary(l, NPU_IR_SUB, npu_value_scalar(l, NPU_I32, (double)t.groups - 1), later)};
}

static npu_value *lower_grouped_matmul(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    tiling t = tiling_of(l->node);
    if (!npu_shape_count(shape))
        return npu_value_broadcast(l, npu_value_scalar(l, npu_result(l)->type, 0), shape);
    npu_value *choices = npu_value_share(
        l,
        npu_ops_merge_axes(l, npu_ops_indices_from_start(l, l->inputs[CHOICES], t.groups), 0, 2));
    seating s = seat_rows(l, t, choices);
    npu_value *idle =
        npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, -1), &NPU_DIMS(t.tiles * t.tile_rows));
    npu_value *tokens =
        with_number(l, NPU_IR_DIV, npu_value_positions(l, t.rows, 0, 1), shape->dims[1]);
    tokens = npu_value_reshape(l, npu_ops_scatter(l, idle, s.slots, tokens, 0),
                               &NPU_DIMS(t.tiles, t.tile_rows));
    npu_value *matrices = npu_ops_gather(l, l->inputs[MATRICES], s.groups, 0);
    if (npu_attr_int(l->node, "transB", 0))
        matrices = npu_ops_move_axis(l, matrices, 1, 2);
    npu_value *y = npu_ops_matmul(l, npu_ops_gather(l, l->inputs[TOKENS], tokens, 0), matrices);
    y = npu_ops_gather(l, npu_ops_merge_axes(l, y, 0, 2), s.slots, 0);
    if (l->inputs[BIAS])
        y = npu_value_binary(l, NPU_IR_FADD, y, npu_ops_gather(l, l->inputs[BIAS], choices, 0));
    return npu_value_reshape(l, y, shape);
}

// clang-format off
const npu_operator npu_grouped_matmul_operators[] = {
    {"GroupedMatMul", infer_grouped_matmul, lower_grouped_matmul, {3, 4, NPU_FLOATS, 2}, .attributes = "transB"},
    {0},
};
// clang-format on
