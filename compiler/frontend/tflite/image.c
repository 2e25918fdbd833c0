/* Pools, resizing, and moves between an image's axes. */
#include <inttypes.h>

#include "compiler/frontend/tflite/window.h"

static npu_edge *pool(npu_tflite_op *op, npu_edge *x)
{
    enum { SIZES = 3 };
    npu_tflite_window window = npu_tflite_read_window(op, 2, 0);
    npu_edge *y = NODE(op->row->main, x);
    npu_tflite_set_window(op, &window);
    npu_set_dims(npu_latest(op->graph), "kernel_shape", npu_tflite_window_sizes(op, 2, SIZES, 0));
    return y;
}

static npu_edge *build_pool(npu_tflite_op *op)
{
    return pool(op, OPERAND(0));
}

static npu_edge *build_l2_pool(npu_tflite_op *op)
{
    npu_edge *x = OPERAND(0);
    return NODE("Sqrt", pool(op, NODE("Mul", x, x)));
}

static npu_edge *build_response_normalization(npu_tflite_op *op)
{
    enum { RADIUS, BIAS, ALPHA, BETA };
    int64_t size = 2 * OPTION(RADIUS) + 1;
    npu_edge *y = WITH(NODE("LRN", OPERAND(0)), "size", size);
    npu_node *node = npu_latest(op->graph);
    npu_set_float(node, "bias", npu_flat_float(op->options, BIAS));
    npu_set_float(node, "alpha", npu_flat_float(op->options, ALPHA) * (float)size);
    npu_set_float(node, "beta", npu_flat_float(op->options, BETA));
    return y;
}

/* `aligns` is the first of the two fields that place the samples. */
static npu_edge *resize(npu_tflite_op *op, const char *mode, int aligns)
{
    bool aligns_corners = OPTION(aligns), is_centred = OPTION(aligns + 1);
    if (aligns_corners && is_centred)
        NPU_UNSUPPORTED(op, "both align_corners and half_pixel_centers");
    npu_edge *x = OPERAND(0);
    npu_edge *sizes = JOIN(0, WITH(NODE("Shape", x), "end", 2), npu_tflite_listed(op, 1));
    npu_edge *y = NODE("Resize", x, NULL, NULL, sizes);
    npu_node *node = npu_latest(op->graph);
    npu_set_text(node, "mode", mode);
    npu_set_text(node, "coordinate_transformation_mode",
                 aligns_corners ? "align_corners"
                 : is_centred   ? "half_pixel"
                                : "asymmetric");
    npu_set_text(node, "nearest_mode",
                 aligns_corners || is_centred ? "round_prefer_ceil" : "floor");
    return y;
}

static npu_edge *build_bilinear(npu_tflite_op *op)
{
    return resize(op, "linear", 2);
}

static npu_edge *build_nearest(npu_tflite_op *op)
{
    return resize(op, "nearest", 0);
}

static npu_edge *build_depth_move(npu_tflite_op *op)
{
    return WITH(npu_tflite_build_plain(op), "blocksize", OPTION(0));
}

/* The input is [batch][one or two axes][channels]. The converter dilates a convolution so. */
typedef struct {
    npu_shape sizes;
    npu_edge *by_axis, *by_batch; /* to multiply a shape by */
} blocks;

static blocks read_blocks(npu_tflite_op *op)
{
    blocks b = {.sizes = npu_tflite_ints(op, 1, "block sizes")};
    npu_shape by_axis = {b.sizes.rank + 2, {1, 1, 1, 1}}, by_batch = by_axis;
    if (b.sizes.rank < 1 || b.sizes.rank > 2)
        NPU_UNSUPPORTED(op, "blocks of %d axes", b.sizes.rank);
    for (int d = 0; d < b.sizes.rank; d++) {
        if (b.sizes.dims[d] < 1 || b.sizes.dims[d] > INT32_MAX)
            NPU_INVALID(op, "it has the block size %" PRId64, b.sizes.dims[d]);
        by_axis.dims[1 + d] = b.sizes.dims[d];
        by_batch.dims[0] *= b.sizes.dims[d];
    }
    b.by_axis = npu_tflite_list(op, by_axis);
    b.by_batch = npu_tflite_list(op, by_batch);
    return b;
}

static npu_edge *spatial_axes(npu_tflite_op *op, const blocks *b)
{
    return npu_tflite_list(op, (npu_shape){b->sizes.rank, {1, 2}});
}

static npu_edge *build_space_to_batch(npu_tflite_op *op)
{
    blocks b = read_blocks(op);
    bool is_flat = b.sizes.rank == 1;
    npu_edge *x = NODE("Pad", OPERAND(0), npu_tflite_margins(op, 2),
                       npu_tflite_zero(op, npu_tflite_output(op, 0)), spatial_axes(op, &b));
    npu_edge *small = NODE("Div", NODE("Shape", x), b.by_axis);
    npu_edge *split = NODE("Gather", JOIN(0, small, npu_tflite_list(op, b.sizes)),
                           is_flat ? LIST(0, 1, 3, 2) : LIST(0, 1, 4, 2, 5, 3));
    x = npu_tflite_transpose(op, NODE("Reshape", x, split),
                             is_flat ? NPU_DIMS(2, 0, 1, 3) : NPU_DIMS(2, 4, 0, 1, 3, 5));
    return NODE("Reshape", x, NODE("Mul", small, b.by_batch));
}

static npu_edge *build_batch_to_space(npu_tflite_op *op)
{
    blocks b = read_blocks(op);
    npu_edge *x = OPERAND(0);
    npu_edge *small = NODE("Div", NODE("Shape", x), b.by_batch);
    x = NODE("Reshape", x, JOIN(0, npu_tflite_list(op, b.sizes), small));
    x = npu_tflite_transpose(op, x,
                             b.sizes.rank == 1 ? NPU_DIMS(1, 2, 0, 3) : NPU_DIMS(2, 3, 0, 4, 1, 5));
    x = NODE("Reshape", x, NODE("Mul", small, b.by_axis));
    return NODE("Pad", x, NODE("Neg", npu_tflite_margins(op, 2)), NULL, spatial_axes(op, &b));
}

#define MOVES NPU_TFLITE_IMAGE
#define COMPUTES (NPU_TFLITE_REAL | NPU_TFLITE_IMAGE)

// clang-format off
const npu_tflite_row npu_tflite_image_rows[] = {
    {"AVERAGE_POOL_2D",              build_pool,           "AveragePool",  COMPUTES, 5,  "biiiiA"},
    {"BATCH_TO_SPACE_ND",            build_batch_to_space, "Reshape",      0,        0,  ""},
    {"DEPTH_TO_SPACE",               build_depth_move,     "DepthToSpace", MOVES,    94, "i"},
    {"L2_POOL_2D",                   build_l2_pool,        "AveragePool",  COMPUTES, 5,  "biiiiA"},
    {"LOCAL_RESPONSE_NORMALIZATION", build_response_normalization, "LRN",  COMPUTES, 13, "ifff"},
    {"MAX_POOL_2D",                  build_pool,           "MaxPool",      COMPUTES, 5,  "biiiiA"},
    {"RESIZE_BILINEAR",              build_bilinear,       "Resize",       COMPUTES, 15, "iibb"},
    {"RESIZE_NEAREST_NEIGHBOR",      build_nearest,        "Resize",       MOVES,    74, "bb"},
    {"SPACE_TO_BATCH_ND",            build_space_to_batch, "Reshape",      0,        0,  ""},
    {"SPACE_TO_DEPTH",               build_depth_move,     "SpaceToDepth", MOVES,    19, "i"},
    {0},
};
// clang-format on
