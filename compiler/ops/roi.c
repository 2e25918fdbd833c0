/* Pooling over regions of interest. An image is [sample, row][column][channel] here, so that a
 * region's sample is just a number of rows. */
#include "compiler/ops/kit/taps.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { ROWS, COLUMNS };

/* Samples are over half a pixel apart unless a bin has just one, so at most 4 are next to a pixel.
 * The others are a margin for rounding. */
enum { NEAR_SAMPLES = 6 };

enum { MAX_SAMPLING_RATIO = 1 << 12 };

static npu_value *image_of(npu_lowering *l, npu_value *x)
{
    x = npu_value_arrange(l, npu_ops_move_axis(l, x, 1, 3), npu_order_row_major());
    return npu_ops_merge_axes(l, x, 0, 2);
}

static npu_value *pixels_of(npu_lowering *l, npu_value *image)
{
    return npu_ops_unsqueeze(l, npu_ops_merge_axes(l, image, 0, 2), 0);
}

static int64_t image_size(const npu_lowering *l, int axis)
{
    return l->inputs[0]->shape.dims[2 + axis];
}

static int64_t bin_count(const npu_lowering *l, int axis)
{
    return npu_result(l)->shape.dims[2 + axis];
}

/* Of a shape whose first axis is the regions. */
static npu_term *column_of_regions(npu_lowering *l, int column, const npu_shape *shape)
{
    npu_value *own = npu_ops_squeeze(l, npu_value_slice(l, l->inputs[1], 1, column, 1), 1U << 1);
    return npu_value_term(l, npu_value_align(l, own, 0, shape->rank), shape);
}

static npu_term *place_along(npu_lowering *l, const npu_shape *shape, int axis)
{
    return npu_value_term(l, npu_value_positions(l, shape->dims[axis], axis, shape->rank), shape);
}

static npu_term *real_place_along(npu_lowering *l, const npu_shape *shape, int axis)
{
    return OP1(FROM_INT, place_along(l, shape, axis));
}

static npu_term *clamped(npu_lowering *l, npu_term *x, int64_t most)
{
    return OP2(FMIN, OP2(FMAX, x, REAL(0)), REAL((double)most));
}

/* From [region, bin, bin][channel], however those are grouped. */
static npu_value *result_of(npu_lowering *l, npu_value *y)
{
    const int64_t *dims = npu_result(l)->shape.dims;
    y = npu_value_reshape(l, y, &NPU_DIMS(dims[0], dims[2], dims[3], dims[1]));
    return npu_ops_retype(l, npu_ops_move_axis(l, y, 3, 1), npu_result(l)->type);
}

static void infer_regions(npu_node *node, int64_t columns, int64_t height, int64_t width)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 4, 4);
    npu_shape regions =
        NPU_DIMS(npu_node_need_rank(node, 1, "input 'rois'", 2, 2)->dims[0], columns);
    npu_node_need_shape(node, 1, "input 'rois'", regions);
    npu_need_parameter(node, 1, &regions, NPU_IR_NONE);
    npu_need_positions(node);
    if (height < 1 || width < 1)
        NPU_INVALID(node, "it pools to %" PRId64 "x%" PRId64 "; expected at least 1x1", height,
                    width);
    npu_give_shape(node, NPU_DIMS(regions.dims[0], x->dims[1], height, width));
}

/* RoiAlign */

static int64_t sampling_ratio(const npu_node *node)
{
    return npu_attr_int(node, "sampling_ratio", 0);
}

static bool takes_maximum(const npu_node *node)
{
    return npu_attr_choice(node, "mode", "avg max");
}

static void infer_roi_align(npu_node *node)
{
    infer_regions(node, 4, npu_attr_int(node, "output_height", 1),
                  npu_attr_int(node, "output_width", 1));
    const npu_shape *x = npu_input_shape(node, 0), *y = &node->outputs.items[0]->shape;
    npu_need_indices(node, 2);
    npu_node_need_shape(node, 2, "input 'batch_indices'", NPU_DIMS(y->dims[0]));
    if (sampling_ratio(node) < 0 || sampling_ratio(node) > MAX_SAMPLING_RATIO)
        NPU_INVALID(node, "'sampling_ratio' is %" PRId64 "; expected 0 to %d", sampling_ratio(node),
                    MAX_SAMPLING_RATIO);
    if (!sampling_ratio(node) && !takes_maximum(node)) {
        double rows = (double)npu_shape_product(y, 0, 3) * (double)x->dims[3];
        node->macs = (uint64_t)fmin(rows * (double)(x->dims[0] * x->dims[2] + y->dims[3]), 0x1p62);
        node->mac_type = NPU_F32;
    }
}

/* The bins along one axis, over a shape that begins [region][bin]. */
typedef struct {
    npu_term *start, *size, *samples;
} bins;

static bins bins_of(npu_lowering *l, int axis, const npu_shape *shape)
{
    const npu_node *node = l->node;
    const char *modes =
        node->opset < 16 ? "output_half_pixel half_pixel" : "half_pixel output_half_pixel";
    bool is_centred =
        npu_attr_choice(node, "coordinate_transformation_mode", modes) == (node->opset < 16);
    npu_term *ends[2];
    /* Each product is rounded, or a region that is a whole number of bins may get a sample more. */
    for (int i = 0; i < 2; i++) {
        npu_term *scaled = FMA(column_of_regions(l, 2 * i + 1 - axis, shape),
                               ATTRIBUTE("spatial_scale", 1), REAL(0));
        ends[i] = is_centred ? FSUB(scaled, REAL(0.5)) : scaled;
    }
    npu_term *length = FSUB(ends[1], ends[0]);
    npu_term *size =
        FDIV(is_centred ? length : OP2(FMAX, length, REAL(1)), REAL((double)bin_count(l, axis)));
    return (bins){FMA(real_place_along(l, shape, 1), size, ends[0]), size,
                  sampling_ratio(node) ? REAL((double)sampling_ratio(node)) : OP1(FCEIL, size)};
}

static npu_term *sample_position(npu_lowering *l, bins b, npu_term *sample)
{
    return FADD(b.start, FDIV(FMUL(FADD(sample, REAL(0.5)), b.size), b.samples));
}

/* A sample up to a pixel outside the image reads its edge. */
static npu_term *is_in_reach(npu_lowering *l, npu_term *position, int axis)
{
    return OP2(AND, OP2(FLE, REAL(-1), position),
               OP2(FLE, position, REAL((double)image_size(l, axis))));
}

/* [region][1][1] */
static npu_value *samples_of_regions(npu_lowering *l)
{
    return npu_value_align(
        l, npu_ops_indices_from_start(l, l->inputs[2], l->inputs[0]->shape.dims[0]), 0, 3);
}

/* [1][region][row bin][column bin][tap], where the bins of the other axis are one. */
static npu_taps fixed_taps(npu_lowering *l, int axis)
{
    npu_shape shape =
        NPU_DIMS(npu_result(l)->shape.dims[0], bin_count(l, axis), sampling_ratio(l->node));
    npu_term *x = sample_position(l, bins_of(l, axis, &shape), real_place_along(l, &shape, 2));
    x = CHOOSE(is_in_reach(l, x, axis), clamped(l, x, image_size(l, axis) - 1), REAL(-2));
    npu_value *positions = npu_value_of(l, NPU_F32, &shape, x);
    positions = npu_ops_unsqueeze(l, npu_ops_unsqueeze(l, positions, 2 - axis), 0);
    return npu_taps_linear(l, positions, image_size(l, axis));
}

static npu_term *row_in_batch(npu_lowering *l, npu_term *const *x)
{
    npu_term *row = OP2(ADD, OP2(MUL, x[1], WHOLE(image_size(l, ROWS))), x[0]);
    return CHOOSE(OP2(LT, x[0], WHOLE(0)), x[0], row);
}

static npu_value *align_by_gathering(npu_lowering *l, npu_value *image)
{
    npu_taps rows = fixed_taps(l, ROWS);
    rows.indices = npu_ops_apply(l, NPU_I32, row_in_batch, rows.indices,
                                 npu_value_align(l, samples_of_regions(l), 0, 4), NULL);
    npu_taps all = npu_taps_combine(l, rows, fixed_taps(l, COLUMNS), image_size(l, COLUMNS));
    if (takes_maximum(l->node))
        return npu_ops_extreme(l, npu_taps_read(l, pixels_of(l, image), all), 1U << 2, true);
    double samples = pow((double)sampling_ratio(l->node), 2);
    return npu_value_binary(l, NPU_IR_FDIV, npu_taps_sum(l, pixels_of(l, image), all),
                            npu_value_scalar(l, NPU_F32, samples));
}

typedef enum { MEAN, MOST, LEAST } summary;

/* [region][bin][pixel]: a summary of the weights that the samples of a bin give to a pixel. Where
 * none reads the pixel, the most is negative. The work does not grow with the number of samples. */
static npu_value *pixel_weights(npu_lowering *l, int axis, summary kind)
{
    int64_t size = image_size(l, axis);
    npu_shape shape =
        NPU_DIMS(npu_result(l)->shape.dims[0], bin_count(l, axis), size, NEAR_SAMPLES);
    bins b = bins_of(l, axis, &shape);
    npu_term *pixel = real_place_along(l, &shape, 2);
    npu_term *first = FDIV(FMUL(FSUB(FSUB(pixel, REAL(1)), b.start), b.samples), b.size);
    first = OP2(FMIN, OP1(FFLOOR, FSUB(first, REAL(0.5))), FSUB(b.samples, REAL(1)));
    first = OP2(FMAX, first, REAL(0));
    npu_term *sample = FADD(first, real_place_along(l, &shape, 3));
    npu_term *x = sample_position(l, b, sample);
    npu_term *beyond = FSUB(clamped(l, x, size - 1), pixel);
    npu_term *reads = OP2(AND, OP2(AND, FLT(sample, b.samples), is_in_reach(l, x, axis)),
                          OP2(AND, OP2(FLE, REAL(-1), beyond), FLT(beyond, REAL(1))));
    npu_term *weight = FSUB(REAL(1), FABS(beyond));
    static const npu_ir_term_kind COMBINERS[] = {NPU_IR_FADD, NPU_IR_FMAX, NPU_IR_FMIN};
    static const double UNREAD[] = {0, -1, 1};
    weight = CHOOSE(reads, kind == MEAN ? FDIV(weight, b.samples) : weight, REAL(UNREAD[kind]));
    npu_value *y =
        npu_value_reduce(l, npu_value_of(l, NPU_F32, &shape, weight), 1U << 3, COMBINERS[kind]);
    return npu_ops_squeeze(l, y, 1U << 3);
}

/* The same for the rows of all samples. */
static npu_value *row_weights(npu_lowering *l, summary kind)
{
    npu_value *samples = npu_value_positions(l, l->inputs[0]->shape.dims[0], 2, 4);
    npu_value *is_own =
        npu_ops_compare(l, NPU_IR_EQ, npu_value_align(l, samples_of_regions(l), 0, 4), samples);
    npu_value *y = npu_ops_where(l, is_own, npu_ops_unsqueeze(l, pixel_weights(l, ROWS, kind), 2),
                                 npu_value_scalar(l, NPU_F32, kind == MEAN ? 0 : -1));
    return npu_ops_merge_axes(l, y, 2, 4);
}

/* The mean over a grid of samples is separable, so it is two products. */
static npu_value *align_by_products(npu_lowering *l, npu_value *image)
{
    image = npu_ops_retype(l, image, NPU_F32);
    npu_value *y = npu_ops_matmul(l, row_weights(l, MEAN), npu_ops_merge_axes(l, image, 1, 3));
    y = npu_value_reshape(
        l, y,
        &NPU_DIMS(y->shape.dims[0], y->shape.dims[1], image->shape.dims[1], image->shape.dims[2]));
    return npu_ops_matmul(l, npu_ops_unsqueeze(l, pixel_weights(l, COLUMNS, MEAN), 1), y);
}

static npu_term *largest_weighted(npu_lowering *l, npu_term *const *x)
{
    npu_term *weighted = FMUL(x[0], CHOOSE(FLT(x[0], REAL(0)), x[2], x[1]));
    return CHOOSE(FLT(x[1], REAL(0)), REAL(-INFINITY), weighted);
}

/* [region][bin]: whether a sample is out of reach, and so 0, or whether there is none. A sample at
 * the last pixel has a second tap too, whose weight is 0. */
static npu_value *has_zero(npu_lowering *l, int axis)
{
    npu_shape shape = NPU_DIMS(npu_result(l)->shape.dims[0], bin_count(l, axis));
    bins b = bins_of(l, axis, &shape);
    npu_term *last = sample_position(l, b, FSUB(b.samples, REAL(1)));
    npu_term *inside = OP2(AND, OP2(FLE, REAL(-1), sample_position(l, b, REAL(0))),
                           FLT(last, REAL((double)image_size(l, axis) - 1)));
    return npu_value_of(l, NPU_BOOL, &shape, NOT(OP2(AND, inside, FLT(REAL(0), b.samples))));
}

/* `x` has the pixels of that axis last but one, and the weights line up with it. */
static npu_value *largest_along(npu_lowering *l, npu_value *x, npu_value *most, npu_value *least,
                                npu_value *zeroed)
{
    npu_value *terms = npu_ops_apply(l, NPU_F32, largest_weighted, x, most, least);
    unsigned pixels = 1U << (terms->shape.rank - 2);
    npu_value *y = npu_ops_squeeze(l, npu_ops_extreme(l, terms, pixels, true), pixels);
    return npu_ops_where(l, zeroed,
                         npu_value_binary(l, NPU_IR_FMAXM, y, npu_value_scalar(l, NPU_F32, 0)), y);
}

/* No weight is negative, so the largest weighted tap is separable too. */
static npu_value *align_by_maxima(npu_lowering *l, npu_value *image)
{
    npu_value *y = largest_along(
        l, npu_ops_merge_axes(l, image, 1, 3), npu_ops_unsqueeze(l, row_weights(l, MOST), 3),
        npu_ops_unsqueeze(l, row_weights(l, LEAST), 3), npu_ops_unsqueeze(l, has_zero(l, ROWS), 2));
    y = npu_value_reshape(l, y,
                          &NPU_DIMS(y->shape.dims[0], y->shape.dims[1], 1, image->shape.dims[1],
                                    image->shape.dims[2]));
    npu_value *columns[] = {pixel_weights(l, COLUMNS, MOST), pixel_weights(l, COLUMNS, LEAST),
                            has_zero(l, COLUMNS)};
    for (size_t i = 0; i < NPU_COUNT(columns); i++)
        columns[i] =
            npu_ops_unsqueeze(l, npu_ops_unsqueeze(l, columns[i], columns[i]->shape.rank), 1);
    return largest_along(l, y, columns[0], columns[1], columns[2]);
}

static npu_value *lower_roi_align(npu_lowering *l)
{
    npu_value *image = image_of(l, l->inputs[0]);
    npu_value_share(l, l->inputs[1]);
    return result_of(l, sampling_ratio(l->node)  ? align_by_gathering(l, image)
                        : takes_maximum(l->node) ? align_by_maxima(l, image)
                                                 : align_by_products(l, image));
}

/* MaxRoiPool. The image is kept with its maxima over each power of two of rows and of columns. Four
 * of those cover any bin. */

static void infer_max_roi_pool(npu_node *node)
{
    npu_ints pooled = npu_attr_ints(node, "pooled_shape");
    if (pooled.count != 2)
        NPU_INVALID(node, "'pooled_shape' has %" PRId64 " values; expected 2", pooled.count);
    infer_regions(node, 5, pooled.items[0], pooled.items[1]);
}

static int level_count(const npu_lowering *l, int axis)
{
    return npu_log2((uint64_t)image_size(l, axis)) + 1;
}

/* Level i follows the others along the axis, and has the maxima of 2^i pixels. */
static npu_value *with_levels(npu_lowering *l, npu_value *image, int axis)
{
    int count = level_count(l, axis);
    npu_value **levels = NPU_NEW(l->scope, npu_value *, (size_t)count);
    levels[0] = image;
    for (int i = 1; i < count; i++) {
        struct npu_window_axis pair = {2, 1, (int64_t)1 << (i - 1),
                                       .outputs = image->shape.dims[axis]};
        levels[i] = npu_ops_slide_along(l, levels[i - 1], axis, pair, NPU_IR_FMAXM, -INFINITY);
    }
    return npu_value_concat(l, levels, count, axis);
}

/* Halves go away from zero. */
static npu_term *whole_corner(npu_lowering *l, int column, const npu_shape *shape)
{
    npu_term *x = FMA(column_of_regions(l, column, shape), ATTRIBUTE("spatial_scale", 1), REAL(0));
    return OP1(FTRUNC, FADD(x, OP2(FCOPYSIGN, REAL(0x1.fffffep-2), x)));
}

/* The two runs that cover each bin, in levels that are `spacing` apart. An empty bin reads 0. */
static npu_taps covering_taps(npu_lowering *l, int axis, int64_t spacing)
{
    npu_shape shape = NPU_DIMS(npu_result(l)->shape.dims[0], bin_count(l, axis), 2);
    npu_term *corner = whole_corner(l, 2 - axis, &shape), *bin = real_place_along(l, &shape, 1);
    npu_term *length = FADD(FSUB(whole_corner(l, 4 - axis, &shape), corner), REAL(1));
    npu_term *size = FDIV(OP2(FMAX, length, REAL(1)), REAL((double)bin_count(l, axis)));
    int64_t most = image_size(l, axis);
    npu_term *start = clamped(l, FADD(OP1(FFLOOR, FMUL(bin, size)), corner), most);
    npu_term *end = clamped(l, FADD(OP1(FCEIL, FMUL(FADD(bin, REAL(1)), size)), corner), most);
    npu_term *level = OP2(SUB, OP2(SHRU, OP1(TO_BITS, FSUB(end, start)), WHOLE(23)), WHOLE(127));
    npu_term *first =
        CHOOSE(place_along(l, &shape, 2), OP2(SUB, OP1(TO_INT, end), OP2(SHL, WHOLE(1), level)),
               OP1(TO_INT, start));
    if (axis == ROWS) {
        npu_term *sample = npu_term_at_most(l, OP1(TO_INT, column_of_regions(l, 0, &shape)),
                                            l->inputs[0]->shape.dims[0] - 1, "batch index");
        first = OP2(ADD, first, OP2(MUL, sample, WHOLE(most)));
    }
    npu_term *index =
        CHOOSE(FLT(start, end), OP2(ADD, first, OP2(MUL, level, WHOLE(spacing))), WHOLE(-1));
    npu_value *indices = npu_ops_unsqueeze(
        l, npu_ops_unsqueeze(l, npu_value_of(l, NPU_I32, &shape, index), 2 - axis), 0);
    return (npu_taps){indices,
                      npu_value_broadcast(l, npu_value_scalar(l, NPU_F32, 1), &indices->shape)};
}

static npu_value *lower_max_roi_pool(npu_lowering *l)
{
    npu_value *image = image_of(l, l->inputs[0]);
    npu_value *levels = with_levels(l, with_levels(l, image, COLUMNS), ROWS);
    npu_value_share(l, l->inputs[1]);
    npu_taps rows = covering_taps(l, ROWS, image->shape.dims[ROWS]);
    npu_taps all = npu_taps_combine(l, rows, covering_taps(l, COLUMNS, image->shape.dims[COLUMNS]),
                                    levels->shape.dims[COLUMNS]);
    return result_of(
        l, npu_ops_extreme(l, npu_taps_read(l, pixels_of(l, levels), all), 1U << 2, true));
}

// clang-format off
const npu_operator npu_roi_operators[] = {
    {"RoiAlign", infer_roi_align, lower_roi_align, {3, 3, NPU_FLOATS, 1},
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale", .settings = 1 << 1},
    {"MaxRoiPool", infer_max_roi_pool, lower_max_roi_pool, {2, 2, NPU_FLOATS, 1}, "pooled_shape spatial_scale",
     .settings = 1 << 1},
    {0},
};
// clang-format on
