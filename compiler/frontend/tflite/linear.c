/* Convolutions, matrix products and the Fourier transform. */
#include <inttypes.h>
#include <math.h>

#include "base/math.h"
#include "compiler/frontend/tflite/product.h"
#include "compiler/frontend/tflite/window.h"

enum { INPUT, WEIGHTS, BIAS };
enum { MAX_FOURIER_POINTS = 1 << 13 };

typedef struct {
    npu_tflite_window window;
    npu_shape order; /* of the weights' axes, to be [output][input][kernel...] */
    int64_t groups;
    bool is_asymmetric; /* if it is dynamic */
} convolution;

static npu_tflite_tensor *weights_of_rank(const npu_tflite_op *op, int rank)
{
    npu_tflite_tensor *weights = npu_tflite_input(op, WEIGHTS);
    if (npu_tflite_rank(op, WEIGHTS, 1) != rank || !npu_shape_count(&weights->shape))
        NPU_INVALID(op, "its weights are empty, or their rank is not %d", rank);
    return weights;
}

/* How far the window goes past its first element, along each axis. */
static npu_shape reach_of(const npu_tflite_op *op, const convolution *c)
{
    const npu_shape *weights = &npu_tflite_input(op, WEIGHTS)->shape;
    npu_shape reach = {.rank = c->window.strides.rank};
    for (int d = 0; d < reach.rank; d++)
        reach.dims[d] = (weights->dims[c->order.dims[2 + d]] - 1) * c->window.dilations.dims[d];
    return reach;
}

/* Without strides, SAME's pads suit any input. ONNX Runtime dilates only with such given ones. */
static void set_window(npu_tflite_op *op, convolution c)
{
    npu_shape reach = reach_of(op, &c), pads = {.rank = 2 * reach.rank};
    bool has_pads = c.window.is_same;
    for (int d = 0; d < reach.rank; d++) {
        has_pads &= c.window.strides.dims[d] == 1;
        pads.dims[d] = reach.dims[d] / 2;
        pads.dims[reach.rank + d] = reach.dims[d] - pads.dims[d];
    }
    c.window.is_same &= !has_pads;
    npu_tflite_set_window(op, &c.window);
    if (has_pads)
        npu_set_dims(npu_latest(op->graph), "pads", pads);
}

/* The padding of SAME, from whatever shape the image x has. */
static npu_edge *pad_same(npu_tflite_op *op, npu_edge *x, const convolution *c)
{
    npu_shape reach = reach_of(op, c);
    if (!reach.dims[0] && !reach.dims[1])
        return x;
    npu_edge *last = NODE("Sub", WITH(NODE("Shape", x), "start", 2), LIST(1));
    npu_edge *unused = NODE("Mod", last, npu_tflite_list(op, c->window.strides));
    npu_edge *total = NODE("Max", NODE("Sub", npu_tflite_list(op, reach), unused), LIST(0));
    npu_edge *before = NODE("Div", total, LIST(2));
    return NODE("Pad", x, JOIN(0, LIST(0, 0), before, LIST(0, 0), NODE("Sub", total, before)));
}

/* Each sample has its own zero point, which ConvInteger cannot pad with. So x is padded first. */
static npu_edge *convolve_dynamically(npu_tflite_op *op, npu_edge *x, convolution c)
{
    npu_tflite_tensor *weights = npu_tflite_input(op, WEIGHTS),
                      *bias = npu_tflite_optional(op, BIAS);
    if (c.is_asymmetric && c.window.is_same) {
        x = pad_same(op, x, &c);
        c.window.is_same = false;
    }
    npu_edge *codes = npu_tflite_dynamic_weights(op, weights, (int)c.order.dims[0]);
    codes = npu_tflite_transpose(op, codes, c.order);
    npu_tflite_dynamic q =
        npu_tflite_quantize_dynamically(op, x, NPU_DIMS(1, 3, 2), c.is_asymmetric);
    npu_edge *sums = WITH(NODE("ConvInteger", q.codes, codes), "group", c.groups);
    set_window(op, c);
    npu_edge *by_channel = LIST(-1, 1, 1), *totals = NULL;
    if (q.zero)
        totals =
            NODE("Reshape", NODE("ReduceSum", CAST(codes, NPU_I32), LIST(1, 2, 3)), by_channel);
    npu_edge *y = npu_tflite_rescale(op, sums, q, totals,
                                     NODE("Reshape", npu_tflite_scales(op, weights), by_channel));
    return bias ? NODE("Add", y, NODE("Reshape", npu_tflite_stored(op, bias), by_channel)) : y;
}

static npu_edge *convolve(npu_tflite_op *op, convolution c)
{
    npu_tflite_tensor *input = npu_tflite_input(op, INPUT),
                      *weights = npu_tflite_input(op, WEIGHTS);
    npu_edge *x = OPERAND(INPUT);
    if (npu_tflite_is_dynamic(input, weights) && c.order.rank == 4)
        return convolve_dynamically(op, x, c);
    npu_edge *kernel = npu_tflite_transpose(op, npu_tflite_real(op, weights), c.order);
    npu_edge *bias = npu_tflite_bias(op, npu_tflite_optional(op, BIAS), input, weights);
    npu_edge *y = WITH(NODE("Conv", x, kernel, bias), "group", c.groups);
    set_window(op, c);
    return y;
}

static npu_edge *build_conv(npu_tflite_op *op)
{
    enum { DILATIONS = 4 };
    const npu_tflite_tensor *weights = weights_of_rank(op, 4);
    int64_t channels = npu_tflite_known_size(npu_tflite_input(op, INPUT), 3);
    convolution c = {npu_tflite_read_window(op, 2, DILATIONS), NPU_DIMS(0, 3, 1, 2),
                     .groups = npu_max(channels / weights->shape.dims[3], 1)};
    for (int64_t i = 1; i < weights->scale_count; i++)
        c.is_asymmetric |= weights->scales[i] != weights->scales[0];
    return convolve(op, c);
}

/* Writers disagree on the multiplier, so the shapes come first. */
static npu_edge *build_depthwise_conv(npu_tflite_op *op)
{
    enum { MULTIPLIER = 3, DILATIONS = 5 };
    int64_t filters = weights_of_rank(op, 4)->shape.dims[3];
    int64_t channels = npu_tflite_known_size(npu_tflite_input(op, INPUT), 3);
    if (channels == NPU_OPEN)
        channels = filters / npu_max(OPTION(MULTIPLIER), 1);
    return convolve(op, (convolution){npu_tflite_read_window(op, 2, DILATIONS),
                                      NPU_DIMS(3, 0, 1, 2), channels, true});
}

static npu_edge *build_conv_3d(npu_tflite_op *op)
{
    enum { DILATIONS = 5 };
    weights_of_rank(op, 5);
    return convolve(op, (convolution){npu_tflite_read_window(op, 3, DILATIONS),
                                      NPU_DIMS(4, 3, 0, 1, 2), 1, false});
}

/* Pads so that the result has the size of the input of the convolution that this one undoes. */
static void set_transposed_window(npu_tflite_op *op, npu_shape result)
{
    npu_tflite_window window = npu_tflite_read_window(op, 2, 0);
    npu_shape pads = {.rank = 4}, extra = {.rank = 2};
    for (int d = 0; d < 2; d++) {
        int64_t stride = window.strides.dims[d];
        int64_t kernel = npu_tflite_input(op, WEIGHTS)->shape.dims[1 + d];
        /* A size that follows the input's is Keras's, and has the same pads for any input. */
        int64_t size = result.rank == 4 && result.dims[1 + d] > 0
                           ? npu_min(result.dims[1 + d], INT32_MAX)
                           : npu_max(stride, window.is_same ? 0 : kernel);
        int64_t steps = npu_max(size - (window.is_same ? 1 : kernel), 0) / stride;
        int64_t excess = steps * stride + kernel - size;
        pads.dims[d] = npu_max(excess, 0) / 2;
        pads.dims[2 + d] = npu_max(excess, 0) - pads.dims[d];
        extra.dims[d] = npu_max(-excess, 0);
    }
    npu_node *node = npu_latest(op->graph);
    npu_set_dims(node, "strides", window.strides);
    npu_set_dims(node, "pads", pads);
    npu_set_dims(node, "output_padding", extra);
}

static npu_edge *build_transposed_conv(npu_tflite_op *op)
{
    enum { SIZES, DATA = 2, ADDEND };
    npu_tflite_tensor *input = npu_tflite_input(op, DATA), *weights = weights_of_rank(op, 4);
    npu_edge *x = OPERAND(DATA);
    /* The graph has no such product of integers, but the rounding is LiteRT's. */
    if (npu_tflite_is_dynamic(input, weights)) {
        npu_tflite_dynamic q = npu_tflite_quantize_dynamically(op, x, NPU_DIMS(1, 3, 2), true);
        x = NODE("Mul", NODE("Sub", CAST(q.codes, NPU_F32), q.zero), q.scale);
    }
    npu_edge *kernel = npu_tflite_transpose(op, npu_tflite_real(op, weights), NPU_DIMS(3, 0, 1, 2));
    npu_edge *bias = npu_tflite_bias(op, npu_tflite_optional(op, ADDEND), input, weights);
    npu_edge *y = NODE("ConvTranspose", x, kernel, bias);
    set_transposed_window(op, npu_tflite_input(op, SIZES)->elements
                                  ? npu_tflite_ints(op, SIZES, "sizes")
                                  : npu_tflite_output(op, 0)->signature);
    /* This moves nothing, and is refused if the sizes are not those that were asked for. */
    y = npu_tflite_finish(op, y);
    npu_tflite_write(op, 0, NODE("Reshape", y, npu_tflite_listed(op, SIZES)));
    return NULL;
}

static npu_edge *build_fully_connected(npu_tflite_op *op)
{
    enum { FORMAT = 1, KEEPS_RANK, IS_ASYMMETRIC };
    if (OPTION(FORMAT))
        NPU_UNSUPPORTED(op, "shuffled weights");
    npu_tflite_tensor *input = npu_tflite_input(op, INPUT), *weights = weights_of_rank(op, 2);
    npu_tflite_tensor *bias = npu_tflite_optional(op, BIAS);
    npu_edge *x = npu_tflite_stored(op, input);
    int64_t depth = npu_tflite_known_size(weights, 1);
    if (!OPTION(KEEPS_RANK) && (input->shape.rank != 2 || input->signature.dims[1] != depth))
        x = NODE("Reshape", x, LIST(-1, weights->shape.dims[1]));
    x = npu_tflite_as_real(op, x, input);
    npu_tflite_dense layer = npu_tflite_dense_of(op, input, weights, bias, OPTION(IS_ASYMMETRIC));
    return npu_tflite_apply_dense(op, &layer, x);
}

static npu_edge *swap_if(npu_tflite_op *op, bool is_wanted, size_t input, npu_edge *x)
{
    if (!is_wanted)
        return x;
    npu_shape order = {.rank = npu_tflite_rank(op, input, 2)};
    for (int d = 0; d < order.rank; d++)
        order.dims[d] = d < order.rank - 2 ? d : 2 * order.rank - 3 - d;
    return npu_tflite_transpose(op, x, order);
}

static npu_edge *build_batch_matmul(npu_tflite_op *op)
{
    enum { SWAPS_INPUT, SWAPS_WEIGHTS, IS_ASYMMETRIC };
    npu_tflite_tensor *weights = npu_tflite_input(op, WEIGHTS);
    npu_edge *x = swap_if(op, OPTION(SWAPS_INPUT), INPUT, OPERAND(INPUT));
    bool is_dynamic = npu_tflite_is_dynamic(npu_tflite_input(op, INPUT), weights);
    int columns = weights->shape.rank - 1 - (OPTION(SWAPS_WEIGHTS) != 0);
    npu_edge *b = is_dynamic ? npu_tflite_dynamic_weights(op, weights, columns) : OPERAND(WEIGHTS);
    npu_tflite_dense layer = {.matrix = swap_if(op, OPTION(SWAPS_WEIGHTS), WEIGHTS, b)};
    if (is_dynamic)
        layer.scales = npu_tflite_scales(op, weights);
    if (is_dynamic && OPTION(IS_ASYMMETRIC))
        layer.totals = NODE("ReduceSum", CAST(layer.matrix, NPU_I32), LIST(-2));
    return npu_tflite_apply_dense(op, &layer, x);
}

typedef struct {
    int64_t samples, points;
} fourier_size;

/* [sample][frequency][real or imaginary] */
static void fill_fourier(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const fourier_size *size = context;
    float *next = elements;
    for (int64_t n = 0; n < size->samples; n++) {
        for (int64_t k = 0; k <= size->points / 2; k++) {
            double angle = 2 * M_PI * (double)(n * k % size->points) / (double)size->points;
            *next++ = (float)cos(angle);
            *next++ = (float)-sin(angle);
        }
    }
}

/* The converter writes the transform of each frame of a sound as that of a picture of one row. */
static npu_edge *build_fourier(npu_tflite_op *op)
{
    npu_shape lengths = npu_tflite_ints(op, 1, "lengths");
    if (lengths.rank != 2 || lengths.dims[0] != 1 || lengths.dims[1] < 1 ||
        lengths.dims[1] > MAX_FOURIER_POINTS)
        NPU_UNSUPPORTED(op, "more than one row, or over %d points", MAX_FOURIER_POINTS);
    int64_t points = lengths.dims[1], width = npu_tflite_known_size(npu_tflite_input(op, 0), -1);
    fourier_size size = {width == NPU_OPEN ? points : npu_min(width, points), points};
    npu_shape shape = NPU_DIMS(size.samples, (points / 2 + 1) * 2);
    npu_edge *matrix = npu_tflite_weight(
        op, shape,
        npu_ir_constant_computed(op->scope, NPU_F32, npu_shape_count(&shape), fill_fourier,
                                 npu_copy(op->scope, &size, 1, sizeof size)));
    npu_edge *x = NODE("Slice", OPERAND(0), LIST(0, 0), LIST(1, points), LIST(-2, -1));
    npu_edge *y = NODE("MatMul", x, matrix);
    return NODE("Reshape", y, JOIN(0, WITH(NODE("Shape", y), "end", -1), LIST(-1, 2)));
}

#define REAL NPU_TFLITE_REAL
#define IMAGE (NPU_TFLITE_REAL | NPU_TFLITE_IMAGE)

// clang-format off
const npu_tflite_row npu_tflite_linear_rows[] = {
    {"BATCH_MATMUL",      build_batch_matmul,    "MatMul MatMulInteger", REAL,  101, "bbb"},
    {"CONV_2D",           build_conv,            "Conv ConvInteger",     IMAGE, 1,   "biiAiib"},
    {"CONV_3D",           build_conv_3d,         "Conv",   IMAGE | NPU_TFLITE_VOLUME, 106, "biiiAiii"},
    {"DEPTHWISE_CONV_2D", build_depthwise_conv,  "Conv ConvInteger",     IMAGE, 2,   "biiiAii"},
    {"FULLY_CONNECTED",   build_fully_connected, "MatMul MatMulInteger", REAL,  8,   "Abbbb"},
    {"RFFT2D",            build_fourier,         "MatMul",  NPU_TFLITE_COMPLEX, 0,   ""},
    {"TRANSPOSE_CONV",    build_transposed_conv, "ConvTranspose",        IMAGE, 49,  "biiAb"},
    {0},
};
// clang-format on
