/* GridSample, and the grids of AffineGrid. */
#include "compiler/ops/kit/taps.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { ZEROS, BORDER, REFLECTION };

#define CUBIC_A (-0.75)

typedef struct {
    npu_lowering *l;
    int taps, padding;
    bool aligns_corners;
} sampler;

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

/* `coordinates` is [sample][point][1], from -1 to 1. */
static npu_taps taps_along(const sampler *s, npu_value *coordinates, int64_t size)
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
    return npu_taps_at(l, &shape, fold_back(s, position, size),
                       weight_at(s, FABS(FSUB(x, position))), size);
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
    npu_need_positions(node);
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
    npu_taps all = taps_along(&s, npu_value_slice(l, grid, 2, rank - 3, 1), x->shape.dims[2]);
    for (int d = 3; d < rank; d++) {
        npu_taps next =
            taps_along(&s, npu_value_slice(l, grid, 2, rank - 1 - d, 1), x->shape.dims[d]);
        all = npu_taps_combine(l, all, next, x->shape.dims[d]);
    }
    x = npu_ops_merge_axes(l, npu_ops_move_axis(l, x, 1, rank - 1), 1, rank - 1);
    return npu_ops_move_axis(l, npu_value_reshape(l, npu_taps_sum(l, x, all), &shape), rank - 1, 1);
}

static void infer_affine_grid(npu_node *node)
{
    npu_shape shape = npu_node_shape(node, 1);
    if (shape.rank != 4 && shape.rank != 5)
        NPU_INVALID(node, "input 'size' has %d values; expected 4 or 5", shape.rank);
    int axes = shape.rank - 2;
    npu_node_need_shape(node, 0, "input 'theta'", NPU_DIMS(shape.dims[0], axes, axes + 1));
    shape = npu_shape_without(&shape, 1U << 1);
    npu_shape_insert(node->scope, &shape, shape.rank, axes);
    npu_give_shape(node, shape);
}

/* The centres of the pixels along an axis, from -1 to 1. A lone pixel is at 0. */
static npu_value *pixel_centres(npu_lowering *l, const npu_shape *grid, int axis)
{
    int64_t size = grid->dims[axis];
    int64_t span = npu_max(size - (npu_attr_int(l->node, "align_corners", 0) != 0), 1);
    npu_value *steps =
        npu_value_align(l, npu_value_progression(l, (npu_progression){NPU_I32, size, 1 - size, 2}),
                        axis, grid->rank);
    return npu_value_of(l, NPU_F32, &steps->shape,
                        FDIV(OP1(FROM_INT, steps->term), REAL((double)span)));
}

/* A column of theta, as [sample][1...][coordinate]. */
static npu_value *column_of(npu_lowering *l, npu_value *theta, int column)
{
    npu_value *y = npu_ops_squeeze(l, npu_value_slice(l, theta, 2, column, 1), 1U << 2);
    for (int i = 0; i < theta->shape.dims[1]; i++)
        y = npu_ops_unsqueeze(l, y, 1);
    return npu_ops_retype(l, y, NPU_F32);
}

static npu_value *lower_affine_grid(npu_lowering *l)
{
    const npu_shape *shape = &npu_result(l)->shape;
    npu_value *theta = npu_value_share(l, l->inputs[0]);
    int axes = shape->rank - 2;
    npu_value *y = column_of(l, theta, axes);
    for (int axis = 1; axis <= axes; axis++)
        y = npu_value_binary(l, NPU_IR_FADD, y,
                             npu_value_binary(l, NPU_IR_FMUL, column_of(l, theta, axes - axis),
                                              pixel_centres(l, shape, axis)));
    return npu_ops_retype(l, y, theta->type);
}

// clang-format off
const npu_operator npu_grid_sample_operators[] = {
    {"GridSample", infer_grid_sample, lower_grid_sample, {2, 2, NPU_FLOATS, 1},
     .attributes = "align_corners mode padding_mode"},
    {"AffineGrid", infer_affine_grid, lower_affine_grid, {2, 2, NPU_FLOATS, 1}, .attributes = "align_corners"},
    {0},
};
// clang-format on
