/* GroupedMatMul. The rows that chose one group are brought together in tiles, and each tile meets
 * its group's matrix. Weights stay where they are: a routed loop loads those of each tile in use.
 * Other matrices are gathered, for as many tiles as any choices could fill. */
#include "compiler/lower/body.h"
#include "compiler/lower/scatter.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { TOKENS, MATRICES, CHOICES, BIAS };

/* With this many rows, a matrix's products outlast its load. */
enum { MOST_TILE_ROWS = 256 };
/* So that no sum of bytes' products wraps, and a matrix's size in bytes has 32 bits. */
enum { MOST_ROUTED_DEPTH = 1 << 15, MOST_ROUTED_ELEMENTS = (1 << 30) - 1 };

typedef struct {
    int64_t groups, rows, tile_rows, tiles;
} tiling;

static bool is_routed(const npu_node *node)
{
    const npu_edge *matrices = npu_node_input(node, MATRICES);
    int64_t depth = npu_input_shape(node, TOKENS)->dims[1];
    return matrices->is_constant && !npu_node_input(node, CHOICES)->is_constant && depth > 0 &&
           depth <= MOST_ROUTED_DEPTH &&
           npu_shape_product(&matrices->shape, 1, 3) <= MOST_ROUTED_ELEMENTS;
}

/* A token chooses a group only once, even if its choices have been made rows of their own. */
static int64_t likely_most_rows(const npu_node *node)
{
    const npu_edge *choices = npu_node_input(node, CHOICES);
    const npu_node *producer = choices->producer;
    if (producer && npu_node_is(producer, "Reshape") && npu_input_shape(producer, 0)->rank == 2)
        choices = npu_node_input(producer, 0);
    return choices->shape.dims[0];
}

/* Each tile loads a matrix, so they have room for two deviations above a group's mean. */
static int64_t routed_tile_rows(const npu_node *node, double mean)
{
    int64_t rows =
        npu_max(npu_min((int64_t)ceil(mean + 2 * sqrt(mean)), likely_most_rows(node)), 1);
    return npu_ceil_div(rows, npu_ceil_div(rows, MOST_TILE_ROWS));
}

static tiling tiling_of(const npu_node *node)
{
    tiling t = {.groups = npu_input_shape(node, MATRICES)->dims[0],
                .rows = npu_edge_count(npu_node_input(node, CHOICES))};
    double mean = (double)t.rows / (double)npu_max(t.groups, 1);
    t.tile_rows = is_routed(node) ? routed_tile_rows(node, mean) : npu_max((int64_t)mean, 1);
    t.tiles = npu_min((t.rows + t.groups * (t.tile_rows - 1)) / t.tile_rows, t.rows);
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
    int64_t rows = is_routed(node) ? t.rows : t.tiles * t.tile_rows;
    npu_count_macs(node, (double)rows * (double)x->dims[1] * (double)columns);
}

static npu_value *with_number(npu_lowering *l, int kind, npu_value *x, int64_t number)
{
    return npu_value_binary(l, kind, x, npu_value_scalar(l, NPU_I32, (double)number));
}

typedef struct {
    npu_value *slots;  /* each row's place among those of all tiles */
    npu_value *rows;   /* [tile][place]: the reverse, or -1 */
    npu_value *groups; /* of each tile, and one more; past those in use it is no group */
} seating;

static npu_value *filled(npu_lowering *l, int64_t count, int number)
{
    return npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, number), &NPU_DIMS(count));
}

static seating seat_rows(npu_lowering *l, tiling t, npu_value *choices)
{
    npu_value *numbers = npu_value_positions(l, t.rows, 0, 1);
    npu_shape places = NPU_DIMS(t.tiles, t.tile_rows);
    if (t.tile_rows == 1)
        return (seating){numbers, npu_value_reshape(l, numbers, &places),
                         npu_value_concat(l, (npu_value *[]){choices, filled(l, 1, -1)}, 2, 0)};
    npu_value *own = npu_ops_unsqueeze(l, choices, 0);
    npu_value *is_member =
        npu_value_binary(l, NPU_IR_EQ, own, npu_value_positions(l, t.groups, 0, 2));
    npu_value *members = npu_ops_running(l, is_member, 1, NPU_IR_ADD, false, false);
    npu_value *counts = npu_value_slice(l, members, 1, t.rows - 1, 1);
    npu_value *tiles = npu_value_share(
        l, with_number(l, NPU_IR_DIV, with_number(l, NPU_IR_ADD, counts, t.tile_rows - 1),
                       t.tile_rows));
    npu_value *ends = npu_value_share(l, npu_ops_running(l, tiles, 0, NPU_IR_ADD, false, false));
    npu_value *firsts = npu_value_binary(l, NPU_IR_SUB, ends, tiles);
    npu_value *slots =
        npu_value_binary(l, NPU_IR_ADD, members, with_number(l, NPU_IR_MUL, firsts, t.tile_rows));
    slots = npu_value_reduce(l, npu_value_binary(l, NPU_IR_MUL, slots, is_member), 1, NPU_IR_ADD);
    slots = npu_value_share(l, with_number(l, NPU_IR_SUB, npu_ops_squeeze(l, slots, 1), 1));
    npu_value *is_past = npu_value_binary(l, NPU_IR_LT, with_number(l, NPU_IR_SUB, ends, 1),
                                          npu_value_positions(l, t.tiles + 1, 1, 2));
    npu_value *groups = npu_ops_squeeze(l, npu_value_reduce(l, is_past, 1, NPU_IR_ADD), 1);
    npu_value *rows = npu_ops_scatter(l, filled(l, t.tiles * t.tile_rows, -1), slots, numbers, 0);
    return (seating){slots, npu_value_reshape(l, rows, &places), groups};
}

/* Codes that have a scale for each token are gathered as codes, which the MACs can then take. */
typedef struct {
    npu_value *elements, *scales; /* the second may be NULL */
} token_table;

static token_table capture_tokens(npu_lowering *l)
{
    npu_value *x = l->inputs[TOKENS];
    npu_term *const *factors = x->term->operands;
    if (x->term->kind != NPU_IR_FMUL || !factors[0]->view || !factors[1]->view ||
        factors[1]->view->strides[1])
        return (token_table){npu_body_capture(l, x), NULL};
    return (token_table){npu_body_capture(l, npu_value_wrap(l, x->type, &x->shape, factors[0])),
                         npu_body_capture(l, npu_value_wrap(l, x->type, &x->shape, factors[1]))};
}

static npu_value *tokens_of(npu_lowering *l, token_table table, npu_value *rows)
{
    int64_t chosen = npu_result(l)->shape.dims[1];
    rows = chosen > 1 ? with_number(l, NPU_IR_DIV, rows, chosen) : rows;
    npu_value *tile = npu_ops_gather(l, table.elements, rows, 0);
    return table.scales
               ? npu_value_binary(l, NPU_IR_FMUL, tile, npu_ops_gather(l, table.scales, rows, 0))
               : tile;
}

/* These two take matrices as [group][depth][column], and give [row][column]. */
static npu_value *multiply_gathered(npu_lowering *l, tiling t, seating s, token_table tokens,
                                    npu_value *matrices)
{
    matrices = npu_ops_gather(l, matrices, npu_value_slice(l, s.groups, 0, 0, t.tiles), 0);
    npu_value *y = npu_ops_matmul(l, tokens_of(l, tokens, s.rows), matrices);
    return npu_ops_gather(l, npu_ops_merge_axes(l, y, 0, 2), s.slots, 0);
}

static npu_value *multiply_by_choice(npu_lowering *l, tiling t, npu_value *tile,
                                     npu_value *matrices)
{
    const int64_t *dims = matrices->shape.dims;
    npu_contraction c = {.a = {tile, .order = npu_order_row_major()},
                         .b = {matrices, .order = {{0, 2, 1}}},
                         .shape = NPU_DIMS(t.tile_rows, dims[2]),
                         .order = npu_order_row_major(),
                         .is_routed = true};
    int group = npu_step_dim(l, &c.loops, t.groups, NPU_IR_COLUMN);
    int row = npu_step_dim(l, &c.loops, t.tile_rows, NPU_IR_ROW);
    int column = npu_step_dim(l, &c.loops, dims[2], NPU_IR_COLUMN);
    int inner = npu_step_dim(l, &c.loops, dims[1], NPU_IR_REDUCED_DIM);
    npu_walk_move(&c.walk, row, 0, 1);
    npu_walk_move(&c.walk, column, 1, 1);
    npu_walk_move(&c.a.walk, row, 0, 1);
    npu_walk_move(&c.a.walk, inner, 1, 1);
    npu_walk_move(&c.b.walk, group, 0, 1);
    npu_walk_move(&c.b.walk, inner, 1, 1);
    npu_walk_move(&c.b.walk, column, 2, 1);
    c.channel_dims = 1U << group | 1U << column;
    size_t first = l->steps.count;
    npu_value *y = npu_contract(l, &c);
    for (size_t s = first; s < l->steps.count; s++)
        l->steps.items[s]->macs = l->steps.items[s]->macs ? l->node->macs : 0;
    return y;
}

static int64_t even_tiles(tiling t)
{
    int64_t few = t.rows / t.groups, fuller = t.rows % t.groups;
    return fuller * npu_ceil_div(few + 1, t.tile_rows) +
           (t.groups - fuller) * npu_ceil_div(few, t.tile_rows);
}

static npu_value *multiply_routed(npu_lowering *l, tiling t, seating s, token_table tokens,
                                  npu_value *matrices)
{
    npu_value *rows = npu_body_capture(l, s.rows), *groups = npu_body_capture(l, s.groups);
    npu_value *choice =
        npu_body_variable(l, npu_ops_squeeze(l, npu_value_slice(l, groups, 0, 0, 1), 1));
    npu_value *y =
        npu_value_varying(l, npu_result(l)->type, &NPU_DIMS(t.rows, matrices->shape.dims[2]));
    npu_value *pass = npu_routed_loop_begin(l, choice, (int32_t)t.groups,
                                            (int32_t)npu_max(t.tiles, 2), (int32_t)even_tiles(t));
    rows = npu_value_share(l, npu_ops_gather(l, rows, pass, 0));
    npu_value *next = npu_ops_gather(l, npu_value_slice(l, groups, 0, 1, t.tiles), pass, 0);
    npu_value *tile = multiply_by_choice(l, t, tokens_of(l, tokens, rows), matrices);
    npu_step_scatter(l, y, npu_ops_unsqueeze(l, rows, 1), tile, 0);
    npu_body_end(l, &choice, &next, 1, next);
    return y;
}

static npu_value *lower_grouped_matmul(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    tiling t = tiling_of(l->node);
    if (!npu_shape_count(shape))
        return npu_value_broadcast(l, npu_value_scalar(l, npu_result(l)->type, 0), shape);
    token_table tokens = capture_tokens(l);
    npu_value *choices = npu_value_share(
        l,
        npu_ops_merge_axes(l, npu_ops_indices_from_start(l, l->inputs[CHOICES], t.groups), 0, 2));
    npu_value *matrices = l->inputs[MATRICES];
    if (npu_attr_int(l->node, "transB", 0))
        matrices = npu_ops_move_axis(l, matrices, 1, 2);
    seating s = seat_rows(l, t, choices);
    npu_value *y = is_routed(l->node) && npu_value_is_constant(l, matrices)
                       ? multiply_routed(l, t, s, tokens, matrices)
                       : multiply_gathered(l, t, s, tokens, matrices);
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
