/* Operators whose result has a size that depends on data. Each gives its largest possible result,
 * with what it selected first, and a count. */
#include "compiler/onnx/counted.h"
#include "compiler/onnx/ops/index.h"
#include "compiler/onnx/unroll.h"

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
 * becomes the count of the node's output along `axis`. */
static npu_value *positions_set(npu_lowering *l, npu_value *x, int axis)
{
    int64_t size = npu_value_count(x);
    npu_value *all = npu_ops_positions(l, size, 0, 1);
    if (!size)
        return all;
    npu_value *flags =
        npu_ops_apply(l, NPU_I32, is_set, npu_value_reshape(l, x, &all->shape), NULL, NULL);
    npu_value *totals = npu_ops_running(l, npu_value_share(l, flags), 0, NPU_IR_ADD, false, false);
    npu_counted_set(l, axis, npu_value_slice(l, npu_value_share(l, totals), 0, size - 1, 1));
    npu_value *zeros = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0), &all->shape);
    return npu_value_share(
        l, npu_ops_scatter(l, zeros, npu_ops_apply(l, NPU_I32, place_if_set, flags, totals, NULL),
                           all, 0));
}

/* The same, but of a constant it gives only those positions, so that shapes can follow from it. */
static npu_value *select_positions(npu_lowering *l, npu_value *x, int axis)
{
    if (!npu_value_is_constant(l, x))
        return positions_set(l, x, axis);
    const double *numbers = npu_value_reals(l, x, "its input");
    int32_t *positions = NPU_NEW(l->scope, int32_t, (size_t)npu_value_count(x));
    int64_t count = 0;
    for (int32_t i = 0; i < npu_value_count(x); i++)
        if (numbers[i] != 0)
            positions[count++] = i;
    return npu_value_list(l, NPU_I32, count, positions);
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

static npu_value *lower_non_zero(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *rows[NPU_MAX_RANK];
    npu_shape shape = x->shape.rank ? x->shape : (npu_shape){1, {1}};
    npu_value *positions = select_positions(l, x, 1);
    for (int d = 0; d < shape.rank; d++)
        rows[d] = coordinates(l, positions, &shape, d);
    return npu_value_concat(l, rows, shape.rank, 0);
}

static npu_value *lower_compress(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *condition = npu_node_input_like(l, 1, NPU_BOOL);
    npu_node_need_rank(l, condition, "its condition", 1, 1);
    if (!NPU_ATTR(l, "axis", INT))
        x = npu_ops_merge_axes(l, x, 0, x->shape.rank);
    int axis = npu_node_axis(l, npu_attr_int(l, "axis", 0), x->shape.rank);
    condition =
        npu_value_slice(l, condition, 0, 0, npu_min(condition->shape.dims[0], x->shape.dims[axis]));
    return npu_ops_gather(l, x, select_positions(l, condition, axis), axis);
}

/* Boxes are [batch][class][side][box], with the two lower sides first. */
static npu_value *sides_of(npu_lowering *l, npu_value *boxes)
{
    boxes = npu_ops_unsqueeze(l, npu_ops_move_axis(l, npu_value_share(l, boxes), 2, 1), 1);
    npu_value *one = npu_value_slice(l, boxes, 2, 0, 2),
              *other = npu_value_slice(l, boxes, 2, 2, 2);
    bool is_centred = npu_attr_int(l, "center_point_box", 0);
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
    if (!npu_node_optional(l, input))
        return NULL;
    return npu_value_share(
        l, npu_value_reshape(l, npu_node_input_like(l, input, NPU_F32), &(npu_shape){0}));
}

/* Every class of every sample takes its best box in each round. A box that is out has the score
 * NaN. Gives [batch][class][1][round], with the number of boxes where none was left. */
static npu_value *suppress(npu_lowering *l, npu_value *boxes, npu_value *scores, int64_t rounds)
{
    npu_shape shape = scores->shape, all = shape, best = shape;
    if (!npu_unroll(l, rounds)) {
        shape.dims[3] = rounds;
        return npu_value_varying(l, NPU_I32, &shape);
    }
    all.dims[2] = best.dims[2] = 4;
    best.dims[3] = 1;
    npu_value *places = npu_ops_positions(l, shape.dims[3], 3, 4), *limit = threshold_at(l, 3);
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

static npu_value *lower_non_max_suppression(npu_lowering *l)
{
    npu_value *boxes = l->inputs[0], *scores = npu_value_share(l, npu_node_input(l, 1));
    npu_node_need_rank(l, scores, "input 'scores'", 3, 3);
    const int64_t *dims = scores->shape.dims;
    npu_node_need_shape(l, boxes, "input 'boxes'", &(npu_shape){3, {dims[0], dims[2], 4}});
    int64_t rounds = npu_min(
        npu_node_optional(l, 2) ? npu_node_int(l, 2, "max_output_boxes_per_class") : 0, dims[2]);
    if (rounds < 1 || !npu_value_count(scores))
        return npu_value_broadcast(l, npu_value_scalar(l, NPU_I64, 0), &(npu_shape){2, {0, 3}});
    if (rounds > MAX_SUPPRESSION_ROUNDS)
        NPU_UNSUPPORTED(l,
                        "it may select %" PRId64
                        " boxes of a class; set 'max_output_boxes_per_class' to at most %d",
                        rounds, MAX_SUPPRESSION_ROUNDS);
    npu_value *least = threshold_at(l, 4);
    if (least)
        scores = npu_ops_where(l, npu_ops_compare(l, NPU_IR_FLT, least, scores), scores,
                               npu_value_scalar(l, NPU_F32, NAN));
    npu_value *picks = suppress(l, sides_of(l, boxes), npu_ops_unsqueeze(l, scores, 2), rounds);
    npu_value *found =
        npu_ops_compare(l, NPU_IR_LT, picks, npu_value_scalar(l, NPU_I32, (double)dims[2]));
    npu_value *positions = positions_set(l, found, 0);
    npu_value *box = npu_ops_gather(l, npu_ops_merge_axes(l, picks, 0, 4), positions, 0);
    npu_value *rows[] = {coordinates(l, positions, &picks->shape, 0),
                         coordinates(l, positions, &picks->shape, 1),
                         npu_ops_unsqueeze(l, npu_ops_retype(l, box, NPU_I64), 0)};
    return npu_ops_move_axis(l, npu_value_concat(l, rows, 3, 0), 0, 1);
}

// clang-format off
const npu_operator npu_selection_operators[] = {
    {"NonZero", lower_non_zero, {1, NPU_ANY_TYPE, 1}, .attributes = ""},
    {"Compress", lower_compress, {2, NPU_ANY_TYPE, 1}, .attributes = "axis"},
    {"NonMaxSuppression", lower_non_max_suppression, {5, 1 << NPU_F32, 2}, .attributes = "center_point_box"},
    {0},
};
// clang-format on
