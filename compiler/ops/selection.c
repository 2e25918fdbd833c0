/* Operators whose result has a size that depends on data. Each gives its largest possible result,
 * with what it selected first, and a count. */
#include "compiler/lower/body.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* Where this many boxes of each class pass the threshold, at most, they are first put side by side.
 * That repays its cost if they are a small part of all. */
enum { FEW_BOXES = 1024, MANY_BOXES = 4 * FEW_BOXES };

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

/* Each is [batch][class][1 or side][box]. A box that is out has the score NaN. */
typedef struct {
    npu_value *sides, *scores;
    npu_value *labels; /* 1 + the number that each has in the input; NULL if that is its place */
    npu_value *limit;  /* of the overlap, or NULL */
} candidates;

static npu_value *whole(npu_lowering *l, int64_t number)
{
    return npu_value_scalar(l, NPU_I32, (double)number);
}

/* The place of each class's first best box, or else the number of boxes. */
static npu_value *best_of(npu_lowering *l, npu_value *scores)
{
    int64_t count = scores->shape.dims[3];
    npu_value *most = npu_value_reduce(l, npu_value_share(l, scores), 1U << 3, NPU_IR_FMAX);
    npu_value *places = npu_ops_where(l, npu_ops_compare(l, NPU_IR_FEQ, scores, most),
                                      npu_value_positions(l, count, 3, 4), whole(l, count));
    return npu_value_share(l, npu_value_reduce(l, places, 1U << 3, NPU_IR_MIN));
}

static npu_value *is_any_left(npu_lowering *l, npu_value *best, int64_t count)
{
    return npu_ops_compare(l, NPU_IR_LT, npu_value_reduce(l, best, 3, NPU_IR_MIN), whole(l, count));
}

/* 0 where there is no box. */
static npu_value *label_of(npu_lowering *l, const candidates *c, npu_value *best)
{
    if (c->labels)
        return npu_ops_gather_elements(l, c->labels, best, 3);
    return npu_ops_where(l, npu_ops_compare(l, NPU_IR_LT, best, whole(l, c->scores->shape.dims[3])),
                         npu_value_binary(l, NPU_IR_ADD, best, whole(l, 1)), whole(l, 0));
}

static npu_value *sides_at(npu_lowering *l, npu_value *sides, npu_value *places)
{
    npu_shape all = places->shape, picked = places->shape;
    all.dims[2] = picked.dims[2] = 4;
    all.dims[3] = sides->shape.dims[3];
    return npu_ops_gather_elements(l, npu_value_broadcast(l, sides, &all),
                                   npu_value_broadcast(l, places, &picked), 3);
}

/* The scores, once the best boxes and those near them are out. */
static npu_value *without(npu_lowering *l, const candidates *c, npu_value *scores, npu_value *best)
{
    const npu_shape *shape = &scores->shape;
    npu_value *places = npu_value_positions(l, shape->dims[3], 3, 4);
    npu_term *near = overlap(l, c->sides, sides_at(l, c->sides, best), shape);
    npu_term *is_near = FLT(c->limit ? npu_value_term(l, c->limit, shape) : REAL(0), near);
    npu_term *is_out = OP2(OR, is_near, npu_ops_compare(l, NPU_IR_EQ, places, best)->term);
    return npu_value_of(l, NPU_F32, shape, CHOOSE(is_out, REAL(NAN), scores->term));
}

static candidates captured(npu_lowering *l, candidates c)
{
    return (candidates){npu_body_capture(l, c.sides), npu_body_capture(l, c.scores),
                        c.labels ? npu_body_capture(l, c.labels) : NULL,
                        c.limit ? npu_body_capture(l, c.limit) : NULL};
}

/* Every class of every sample takes its best box in each round, until none has any left. Gives
 * their labels as [batch][class][1][round]. */
static npu_value *suppress(npu_lowering *l, candidates c, int64_t rounds)
{
    int64_t count = c.scores->shape.dims[3];
    c = captured(l, c);
    npu_value *first = best_of(l, c.scores);
    if (rounds == 1)
        return label_of(l, &c, first);
    npu_value *state[] = {npu_body_variable(l, c.scores), npu_body_variable(l, first)};
    npu_value *round = npu_loop_begin(l, is_any_left(l, first, count), (int32_t)rounds);
    npu_value *label = npu_ops_squeeze(l, label_of(l, &c, state[1]), 1U << 3);
    npu_value *labels = npu_loop_collect(l, label, round, rounds);
    npu_value *scores = without(l, &c, state[0], state[1]), *best = best_of(l, scores);
    npu_body_end(l, state, (npu_value *[]){scores, best}, NPU_COUNT(state),
                 is_any_left(l, best, count));
    return npu_ops_move_axis(l, labels, 0, 3);
}

/* Those that pass, if no class has more than FEW_BOXES. */
static candidates compacted(npu_lowering *l, candidates c, npu_value *passes)
{
    npu_shape shape = c.scores->shape, few = shape;
    few.dims[3] = FEW_BOXES;
    npu_value *totals = npu_ops_running(l, passes, 3, NPU_IR_ADD, false, false);
    npu_value *labels =
        npu_value_binary(l, NPU_IR_ADD, npu_value_positions(l, shape.dims[3], 3, 4), whole(l, 1));
    c.labels = npu_ops_scatter(l, npu_value_broadcast(l, whole(l, 0), &few),
                               npu_ops_apply(l, NPU_I32, place_if_set, passes, totals, NULL),
                               npu_value_broadcast(l, labels, &shape), 3);
    npu_value *places = npu_value_share(
        l, npu_value_binary(l, NPU_IR_SUB, npu_value_share(l, c.labels), whole(l, 1)));
    c.sides = sides_at(l, c.sides, places);
    c.scores = npu_ops_where(l, c.labels, npu_ops_gather_elements(l, c.scores, places, 3),
                             npu_value_scalar(l, NPU_F32, NAN));
    return c;
}

/* The same, with rounds that look only at the boxes that pass where those are few. */
static npu_value *suppress_passing(npu_lowering *l, candidates c, int64_t rounds)
{
    c = captured(l, c);
    npu_shape shape = c.scores->shape;
    shape.dims[3] = rounds;
    npu_value *passes =
        npu_ops_retype(l, npu_ops_compare(l, NPU_IR_FEQ, c.scores, c.scores), NPU_I32);
    passes = npu_body_capture(l, passes);
    npu_value *most =
        npu_value_reduce(l, npu_value_reduce(l, passes, 1U << 3, NPU_IR_ADD), 3, NPU_IR_MAX);
    npu_value *are_few =
        npu_value_materialize(l, npu_ops_compare(l, NPU_IR_LT, most, whole(l, FEW_BOXES + 1)));
    npu_value *labels = npu_body_variable(l, npu_value_broadcast(l, whole(l, 0), &shape));
    for (int is_compact = 0; is_compact < 2; is_compact++) {
        npu_branch_begin(l, are_few, is_compact);
        npu_value *next =
            suppress(l, is_compact ? compacted(l, captured(l, c), passes) : c, rounds);
        npu_body_end(l, &labels, &next, 1, NULL);
    }
    return labels;
}

static void infer_non_max_suppression(npu_node *node)
{
    const int64_t *dims = npu_node_need_rank(node, 1, "input 'scores'", 3, 3)->dims;
    npu_node_need_shape(node, 0, "input 'boxes'", NPU_DIMS(dims[0], dims[2], 4));
    npu_need_type(node, 3, NPU_F32);
    npu_need_type(node, 4, NPU_F32);
    int64_t rounds =
        npu_node_optional(node, 2) ? npu_node_int(node, 2, "max_output_boxes_per_class") : 0;
    int64_t most = dims[0] * dims[1] * npu_max(npu_min(rounds, dims[2]), 0);
    if (most > INT32_MAX)
        NPU_UNSUPPORTED(node, "it may select %" PRId64 " boxes; the limit is %d", most, INT32_MAX);
    npu_give(node, 0, NPU_I64, NPU_DIMS(most, 3));
    if (most)
        npu_give_count(node, 0);
}

static npu_value *lower_non_max_suppression(npu_lowering *l)
{
    npu_value *boxes = l->inputs[0], *scores = npu_value_share(l, l->inputs[1]);
    const int64_t *dims = scores->shape.dims, most = npu_result(l)->shape.dims[0];
    if (!most)
        return npu_value_broadcast(l, npu_value_scalar(l, NPU_I64, 0), &npu_result(l)->shape);
    npu_value *least = threshold_at(l, 4);
    if (least)
        scores = npu_ops_where(l, npu_ops_compare(l, NPU_IR_FLT, least, scores), scores,
                               npu_value_scalar(l, NPU_F32, NAN));
    candidates all = {sides_of(l, boxes), npu_ops_unsqueeze(l, scores, 2),
                      .limit = threshold_at(l, 3)};
    int64_t rounds = most / (dims[0] * dims[1]);
    npu_value *labels =
        npu_value_share(l, dims[2] >= MANY_BOXES && rounds > 1 ? suppress_passing(l, all, rounds)
                                                               : suppress(l, all, rounds));
    npu_value *positions = positions_set(l, labels);
    npu_value *label = npu_ops_gather(l, npu_ops_merge_axes(l, labels, 0, 4), positions, 0);
    npu_value *box = npu_value_binary(l, NPU_IR_SUB, label, whole(l, 1));
    npu_value *rows[] = {coordinates(l, positions, &labels->shape, 0),
                         coordinates(l, positions, &labels->shape, 1),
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
