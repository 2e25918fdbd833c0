/* Operators whose result has a size that depends on data. Each gives its largest possible result,
 * with what it selected first, and a count. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* Each is several ops. */
enum { MAX_SUPPRESSION_ROUNDS = 1 << 14 };

static npu_term *is_set(npu_lowering *l, npu_term *const *x)
{
    return NOT(EQUAL(x[0], npu_term_like(l, x[0], 0)));
}

static npu_term *place_if_set(npu_lowering *l, npu_term *const *x)
{
    return CHOOSE(x[0], OP2(SUB, x[1], WHOLE(1)), WHOLE(-1));
}

/* The positions of the elements of `x`, flattened, that are not zero; then zeros. Their number
 * becomes the count of the node's output. */
static npu_value *positions_set(npu_lowering *l, npu_value *x)
{
    int64_t size = npu_value_count(x);
    npu_value *all = npu_value_positions(l, size, 0, 1);
    if (!size)
        return all;
    npu_value *flags =
        npu_ops_apply(l, NPU_I32, is_set, npu_value_reshape(l, x, &all->shape), NULL, NULL);
    npu_value *totals = npu_ops_running(l, npu_value_share(l, flags), 0, NPU_IR_ADD, false, false);
    l->count = npu_value_slice(l, npu_value_share(l, totals), 0, size - 1, 1);
    npu_value *zeros = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0), &all->shape);
    return npu_value_share(
        l, npu_ops_scatter(l, zeros, npu_ops_apply(l, NPU_I32, place_if_set, flags, totals, NULL),
                           all, 0));
}

typedef NPU_VEC(int32_t) position_list;

/* Among the first `size` elements of a constant input. */
static position_list known_positions(const npu_node *node, size_t input, int64_t size)
{
    const double *numbers = npu_edge_reals(npu_node_input(node, input), "its input");
    position_list positions = {0};
    for (int32_t i = 0; i < size; i++)
        if (numbers[i] != 0)
            NPU_PUSH(node->scope, &positions, i);
    return positions;
}

/* `shape` has the most that it can select along `axis`. Of a constant it gives just what it does
 * select, so that shapes can follow from it. */
static void give_selected(npu_node *node, size_t input, npu_dtype type, npu_shape shape, int axis)
{
    bool is_known = npu_node_input(node, input)->is_constant;
    if (is_known)
        shape.dims[axis] = (int64_t)known_positions(node, input, shape.dims[axis]).count;
    npu_give(node, 0, type, shape);
    if (!is_known && shape.dims[axis])
        npu_give_count(node, axis);
}

/* `x` is that input, or the start of it. */
static npu_value *select_positions(npu_lowering *l, size_t input, npu_value *x)
{
    if (!npu_node_input(l->node, input)->is_constant)
        return positions_set(l, x);
    position_list positions = known_positions(l->node, input, npu_value_count(x));
    return positions.count ? npu_value_list(l, NPU_I32, (int64_t)positions.count, positions.items)
                           : npu_value_positions(l, 0, 0, 1);
}

static npu_term *digit(npu_lowering *l, npu_term *const *x)
{
    return OP2(REM, OP2(DIV, x[0], x[1]), x[2]);
}

/* A row for an axis: where flat positions lie along it. */
static npu_value *coordinates(npu_lowering *l, npu_value *positions, const npu_shape *shape,
                              int axis)
{
    npu_value *stride =
        npu_value_scalar(l, NPU_I32, (double)npu_shape_product(shape, axis + 1, shape->rank));
    npu_value *size = npu_value_scalar(l, NPU_I32, (double)shape->dims[axis]);
    return npu_ops_unsqueeze(l, npu_ops_apply(l, NPU_I64, digit, positions, stride, size), 0);
}

static void infer_non_zero(npu_node *node)
{
    const npu_edge *x = npu_node_input(node, 0);
    give_selected(node, 0, NPU_I64, NPU_DIMS(npu_max(x->shape.rank, 1), npu_edge_count(x)), 1);
}

static npu_value *lower_non_zero(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *rows[NPU_MAX_RANK];
    npu_shape shape = x->shape.rank ? x->shape : (npu_shape){1, {1}};
    npu_value *positions = select_positions(l, 0, x);
    for (int d = 0; d < shape.rank; d++)
        rows[d] = coordinates(l, positions, &shape, d);
    return npu_value_concat(l, rows, shape.rank, 0);
}

static void infer_compress(npu_node *node)
{
    const npu_edge *x = npu_node_input(node, 0);
    npu_need_type(node, 1, NPU_BOOL);
    int64_t size = npu_node_need_rank(node, 1, "its condition", 1, 1)->dims[0];
    npu_shape shape = NPU_ATTR(node, "axis", INT) ? x->shape : NPU_DIMS(npu_edge_count(x));
    int axis = npu_node_axis(node, npu_attr_int(node, "axis", 0), shape.rank);
    shape.dims[axis] = npu_min(shape.dims[axis], size);
    give_selected(node, 1, x->type, shape, axis);
}

static npu_value *lower_compress(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *condition = l->inputs[1];
    if (!NPU_ATTR(l->node, "axis", INT))
        x = npu_ops_merge_axes(l, x, 0, x->shape.rank);
    int axis = npu_node_axis(l->node, npu_attr_int(l->node, "axis", 0), x->shape.rank);
    condition =
        npu_value_slice(l, condition, 0, 0, npu_min(condition->shape.dims[0], x->shape.dims[axis]));
    return npu_ops_gather(l, x, select_positions(l, 1, condition), axis);
}

/* Boxes are [batch][class][side][box], with the two lower sides first. */
static npu_value *sides_of(npu_lowering *l, npu_value *boxes)
{
    boxes = npu_ops_unsqueeze(l, npu_ops_move_axis(l, npu_value_share(l, boxes), 2, 1), 1);
    npu_value *one = npu_value_slice(l, boxes, 2, 0, 2),
              *other = npu_value_slice(l, boxes, 2, 2, 2);
    bool is_centred = npu_attr_int(l->node, "center_point_box", 0);
    if (is_centred)
        other = npu_value_binary(l, NPU_IR_FMUL, other, npu_value_scalar(l, NPU_F32, 0.5));
    npu_value *sides[] = {npu_value_binary(l, is_centred ? NPU_IR_FSUB : NPU_IR_FMIN, one, other),
                          npu_value_binary(l, is_centred ? NPU_IR_FADD : NPU_IR_FMAX, one, other)};
    npu_value *all = npu_value_concat(l, sides, 2, 2);
    return npu_value_share(l, npu_value_arrange(l, all, npu_order_row_major()));
}

/* Intersection over union. */
static npu_term *overlap(npu_lowering *l, npu_value *a, npu_value *b, const npu_shape *shape)
{
    npu_term *common = REAL(1), *a_area = common, *b_area = common;
    for (int axis = 0; axis < 2; axis++) {
        npu_term *a_low = npu_value_term(l, npu_value_slice(l, a, 2, axis, 1), shape);
        npu_term *b_low = npu_value_term(l, npu_value_slice(l, b, 2, axis, 1), shape);
        npu_term *a_high = npu_value_term(l, npu_value_slice(l, a, 2, 2 + axis, 1), shape);
        npu_term *b_high = npu_value_term(l, npu_value_slice(l, b, 2, 2 + axis, 1), shape);
        common = FMUL(common,
                      OP2(FMAX, FSUB(OP2(FMIN, a_high, b_high), OP2(FMAX, a_low, b_low)), REAL(0)));
        a_area = FMUL(a_area, FSUB(a_high, a_low));
        b_area = FMUL(b_area, FSUB(b_high, b_low));
    }
    /* Not as an FMA, whose rounding could put a tie with the threshold on the other side. */
    return FDIV(common, FSUB(npu_term3(l, NPU_IR_FADD, a_area, b_area, NULL), common));
}

static npu_value *threshold_at(npu_lowering *l, int input)
{
    if (!l->inputs[input])
        return NULL;
    return npu_value_share(l, npu_value_reshape(l, l->inputs[input], &(npu_shape){0}));
}

/* Every class of every sample takes its best box in each round. A box that is out has the score
 * NaN. Gives [batch][class][1][round], with the number of boxes where none was left. */
static npu_value *suppress(npu_lowering *l, npu_value *boxes, npu_value *scores, int64_t rounds)
{
    npu_shape shape = scores->shape, all = shape, best = shape;
    all.dims[2] = best.dims[2] = 4;
    best.dims[3] = 1;
    npu_value *places = npu_value_positions(l, shape.dims[3], 3, 4), *limit = threshold_at(l, 3);
    npu_value *none = npu_value_scalar(l, NPU_I32, (double)shape.dims[3]);
    npu_value **picks = NPU_NEW(l->scope, npu_value *, (size_t)rounds);
    for (int64_t round = 0; round < rounds; round++) {
        npu_value *most = npu_value_reduce(l, npu_value_share(l, scores), 1U << 3, NPU_IR_FMAX);
        npu_value *pick =
            npu_ops_where(l, npu_ops_compare(l, NPU_IR_FEQ, scores, most), places, none);
        picks[round] = pick = npu_value_reduce(l, pick, 1U << 3, NPU_IR_MIN);
        npu_value *box = npu_ops_gather_elements(l, npu_value_broadcast(l, boxes, &all),
                                                 npu_value_broadcast(l, pick, &best), 3);
        npu_term *is_near =
            FLT(limit ? npu_value_term(l, limit, &shape) : REAL(0), overlap(l, boxes, box, &shape));
        npu_term *is_out = OP2(OR, is_near, npu_ops_compare(l, NPU_IR_EQ, places, pick)->term);
        scores = npu_value_of(l, NPU_F32, &shape, CHOOSE(is_out, REAL(NAN), scores->term));
    }
    return npu_value_share(l, npu_value_concat(l, picks, (int)rounds, 3));
}

static void infer_non_max_suppression(npu_node *node)
{
    const int64_t *dims = npu_node_need_rank(node, 1, "input 'scores'", 3, 3)->dims;
    npu_node_need_shape(node, 0, "input 'boxes'", NPU_DIMS(dims[0], dims[2], 4));
    npu_need_type(node, 3, NPU_F32);
    npu_need_type(node, 4, NPU_F32);
    int64_t rounds =
        npu_node_optional(node, 2) ? npu_node_int(node, 2, "max_output_boxes_per_class") : 0;
    rounds = dims[0] && dims[1] ? npu_max(npu_min(rounds, dims[2]), 0) : 0;
    if (rounds > MAX_SUPPRESSION_ROUNDS)
        NPU_UNSUPPORTED(node,
                        "it may select %" PRId64
                        " boxes of a class; set 'max_output_boxes_per_class' to at most %d",
                        rounds, MAX_SUPPRESSION_ROUNDS);
    node->repetitions = rounds;
    npu_give(node, 0, NPU_I64, NPU_DIMS(dims[0] * dims[1] * rounds, 3));
    if (rounds)
        npu_give_count(node, 0);
}

static npu_value *lower_non_max_suppression(npu_lowering *l)
{
    npu_value *boxes = l->inputs[0], *scores = npu_value_share(l, l->inputs[1]);
    const int64_t *dims = scores->shape.dims, rounds = l->node->repetitions;
    if (!rounds)
        return npu_value_broadcast(l, npu_value_scalar(l, NPU_I64, 0), &npu_result(l)->shape);
    npu_value *least = threshold_at(l, 4);
    if (least)
        scores = npu_ops_where(l, npu_ops_compare(l, NPU_IR_FLT, least, scores), scores,
                               npu_value_scalar(l, NPU_F32, NAN));
    npu_value *picks = suppress(l, sides_of(l, boxes), npu_ops_unsqueeze(l, scores, 2), rounds);
    npu_value *found =
        npu_ops_compare(l, NPU_IR_LT, picks, npu_value_scalar(l, NPU_I32, (double)dims[2]));
    npu_value *positions = positions_set(l, found);
    npu_value *box = npu_ops_gather(l, npu_ops_merge_axes(l, picks, 0, 4), positions, 0);
    npu_value *rows[] = {coordinates(l, positions, &picks->shape, 0),
                         coordinates(l, positions, &picks->shape, 1),
                         npu_ops_unsqueeze(l, npu_ops_retype(l, box, NPU_I64), 0)};
    return npu_ops_move_axis(l, npu_value_concat(l, rows, 3, 0), 0, 1);
}

// clang-format off
const npu_operator npu_selection_operators[] = {
    {"NonZero", infer_non_zero, lower_non_zero, {1, 1, NPU_ANY_TYPE, 1}, .traits = NPU_WIDE},
    {"Compress", infer_compress, lower_compress, {2, 2, NPU_ANY_TYPE, 1}, "axis", .traits = NPU_MOVES},
    {"NonMaxSuppression", infer_non_max_suppression, lower_non_max_suppression, {2, 5, 1 << NPU_F32, 2},
     "center_point_box", .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
