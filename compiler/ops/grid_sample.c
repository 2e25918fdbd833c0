/* GridSample. Each axis gives a position and a weight for each of its taps. Their combinations are
 * gathered at once, and summed. */
#include "compiler/ops/index.h"

enum { ZEROS, BORDER, REFLECTION };

#define CUBIC_A (-0.75)

typedef struct {
    npu_lowering *l;
    int taps, padding;
    bool aligns_corners;
} sampler;

/* Both are [sample][point][tap]. */
typedef struct {
    npu_value *indices, *weights;
} taps;

/* Brings a position into an axis of that size, unless what lies outside is zero. */
static npu_term *fold_back(const sampler *s, npu_term *x, int64_t size)
{
    npu_lowering *l = s->l;
    double low = s->aligns_corners ? 0 : -0.5, span = (double)size - s->aligns_corners;
    if (s->padding == ZEROS)
        return x;
    if (s->padding == REFLECTION && span > 0) {
        x = FSUB(x, REAL(low));
        npu_term *periods = OP1(FROUND, FDIV(x, REAL(2 * span)));
        x = FADD(FABS(FMA(periods, REAL(-2 * span), x)), REAL(low));
    }
    return OP2(FMIN, OP2(FMAX, x, REAL(0)), REAL((double)size - 1));
}

static npu_term *weight_at(const sampler *s, npu_term *distance)
{
    npu_lowering *l = s->l;
    if (s->taps < 4)
        return s->taps == 1 ? REAL(1) : FSUB(REAL(1), distance);
    return CHOOSE(FLT(distance, REAL(1)), POLYNOMIAL(distance, 1, 0, -(CUBIC_A + 3), CUBIC_A + 2),
                  POLYNOMIAL(distance, -4 * CUBIC_A, 8 * CUBIC_A, -5 * CUBIC_A, CUBIC_A));
}

/* `coordinates` is [sample][point][1], from -1 to 1. An index outside the axis is negative. */
static taps taps_along(const sampler *s, npu_value *coordinates, int64_t size)
{
    static const float OFFSETS[] = {-1, 0, 1, 2};
    npu_lowering *l = s->l;
    npu_shape shape = coordinates->shape;
    shape.dims[2] = s->taps;
    npu_term *x = FADD(npu_value_term(l, coordinates, &shape), REAL(1));
    x = s->aligns_corners ? FMUL(x, REAL(((double)size - 1) / 2))
                          : FMUL(FSUB(FMUL(x, REAL((double)size)), REAL(1)), REAL(0.5));
    npu_term *offset =
        npu_value_term(l, npu_value_list(l, NPU_F32, s->taps, OFFSETS + (s->taps < 4)), &shape);
    npu_term *position = s->taps == 1 ? OP1(FROUND, x) : FADD(OP1(FFLOOR, x), offset);
    npu_term *index = OP1(TO_INT, fold_back(s, position, size));
    npu_term *inside = OP2(LTU, index, WHOLE(size));
    npu_term *weight = weight_at(s, FABS(FSUB(x, position)));
    /* An input that is the same everywhere is not gathered, so its border is in the weights too. */
    return (taps){npu_value_of(l, NPU_I32, &shape, CHOOSE(inside, index, WHOLE(-1))),
                  npu_value_of(l, NPU_F32, &shape, CHOOSE(inside, weight, REAL(0)))};
}

static npu_term *flat_index(npu_lowering *l, npu_term *const *x)
{
    return CHOOSE(OP2(LT, OP2(OR, x[0], x[1]), WHOLE(0)), WHOLE(-1),
                  OP2(ADD, OP2(MUL, x[0], x[2]), x[1]));
}

/* Each tap so far with each of the next axis, which has that size. */
static taps combine(npu_lowering *l, taps outer, taps inner, int64_t size)
{
    npu_value *indices = npu_ops_apply(
        l, NPU_I32, flat_index, npu_ops_unsqueeze(l, outer.indices, 3),
        npu_ops_unsqueeze(l, inner.indices, 2), npu_value_scalar(l, NPU_I32, (double)size));
    npu_value *weights = npu_value_binary(l, NPU_IR_FMUL, npu_ops_unsqueeze(l, outer.weights, 3),
                                          npu_ops_unsqueeze(l, inner.weights, 2));
    return (taps){npu_ops_merge_axes(l, indices, 2, 4), npu_ops_merge_axes(l, weights, 2, 4)};
}

/* From `x` as [sample][position][channel] to [sample][point][channel]. */
static npu_value *sample(npu_lowering *l, npu_value *x, taps all)
{
    npu_shape shape = all.indices->shape, flat = x->shape;
    npu_shape_insert(l->scope, &shape, 3, x->shape.dims[2]);
    flat.dims[1] = shape.dims[1] * shape.dims[2];
    npu_value *indices = npu_ops_unsqueeze(l, npu_ops_merge_axes(l, all.indices, 1, 3), 2);
    npu_value *y = npu_ops_gather_elements(l, x, npu_value_broadcast(l, indices, &flat), 1);
    y = npu_value_reshape(l, y, &shape);
    y = npu_value_binary(l, NPU_IR_FMUL, y, npu_ops_unsqueeze(l, all.weights, 3));
    if (shape.dims[2] > 1)
        y = npu_value_reduce(l, y, 1U << 2, NPU_IR_FADD);
    return npu_ops_squeeze(l, y, 1U << 2);
}

static void infer_grid_sample(npu_node *node)
{
    const npu_shape *input = npu_node_need_rank(node, 0, "its input", 3, NPU_MAX_RANK);
    const npu_edge *grid = npu_node_input(node, 1);
    int rank = input->rank;
    if (!npu_dtype_is_float(grid->type) || grid->shape.rank != rank ||
        grid->shape.dims[0] != input->dims[0] || grid->shape.dims[rank - 1] != rank - 2)
        NPU_INVALID(node, "a grid of type %s and shape %s does not fit an input of shape %s",
                    npu_dtype_name(grid->type), npu_shape_text(&grid->shape).text,
                    npu_shape_text(input).text);
    int64_t positions = npu_shape_product(input, 2, rank);
    if (positions < 1 || positions > 1 << 24)
        NPU_UNSUPPORTED(node, "its input has %" PRId64 " positions; expected 1 to %d", positions,
                        1 << 24);
    npu_shape shape = npu_shape_without(&grid->shape, 1U << (rank - 1));
    npu_shape_insert(node->scope, &shape, 1, input->dims[1]);
    npu_give_shape(node, shape);
}

static npu_value *lower_grid_sample(npu_lowering *l)
{
    static const int TAPS[] = {2, 1, 4, 2, 4};
    npu_value *x = l->inputs[0];
    sampler s = {l, TAPS[npu_attr_choice(l->node, "mode", "linear nearest cubic bilinear bicubic")],
                 npu_attr_choice(l->node, "padding_mode", "zeros border reflection"),
                 npu_attr_int(l->node, "align_corners", 0)};
    int rank = x->shape.rank;
    npu_value *grid = l->inputs[1];
    npu_shape shape = grid->shape;
    shape.dims[rank - 1] = x->shape.dims[1];
    grid = npu_value_share(l, npu_ops_merge_axes(l, grid, 1, rank - 1));
    /* The grid lists a point's coordinates from the innermost axis. */
    taps all = taps_along(&s, npu_value_slice(l, grid, 2, rank - 3, 1), x->shape.dims[2]);
    for (int d = 3; d < rank; d++) {
        taps next = taps_along(&s, npu_value_slice(l, grid, 2, rank - 1 - d, 1), x->shape.dims[d]);
        all = combine(l, all, next, x->shape.dims[d]);
    }
    x = npu_ops_merge_axes(l, npu_ops_move_axis(l, x, 1, rank - 1), 1, rank - 1);
    return npu_ops_move_axis(l, npu_value_reshape(l, sample(l, x, all), &shape), rank - 1, 1);
}

// clang-format off
const npu_operator npu_grid_sample_operators[] = {
    {"GridSample", infer_grid_sample, lower_grid_sample, {2, 2, NPU_FLOATS, 1},
     .attributes = "align_corners mode padding_mode"},
    {0},
};
// clang-format on
