#include "compiler/zoo/layers.h"

#include <math.h>

#include "compiler/ir/seeded.h"

#define WEIGHT_RMS 73.6 /* of integers uniform in [-127, 127] */
#define BIAS_SHARE 0.1  /* the largest bias, over the RMS of the sum that it joins */
/* Ranges, in multiples of the RMS. */
#define RECTIFIED_RANGE 6.0
#define SIGNED_RANGE 4.5

static const npu_shape SCALAR = {0};

static const char *suffixed(npu_builder *builder, const char *name, const char *suffix)
{
    return npu_format(builder->scope, "%s_%s", name, suffix);
}

/* Quantizes the tensor `name` with the scale of `x`, and dequantizes it as `x.name`. */
static npu_features quantize(npu_builder *builder, const char *name, npu_features x)
{
    int8_t zero_point = x.rectified ? INT8_MIN : 0;
    const char *scale =
        npu_build_tensor(builder, suffixed(builder, name, "scale"), NPU_F32, SCALAR, &x.scale);
    const char *zero = npu_build_tensor(builder, suffixed(builder, name, "zero_point"), NPU_I8,
                                        SCALAR, &zero_point);
    const char *quantized = suffixed(builder, name, "quantized");
    npu_build_node(builder, "QuantizeLinear", suffixed(builder, name, "QuantizeLinear"),
                   NPU_NAMES(name, scale, zero), quantized);
    npu_build_node(builder, "DequantizeLinear", suffixed(builder, name, "DequantizeLinear"),
                   NPU_NAMES(quantized, scale, zero), x.name);
    return x;
}

/* Quantizes what the latest node gives, which `x` describes. */
static npu_features finish(npu_builder *builder, npu_features x)
{
    const char *output = builder->nodes.items[builder->nodes.count - 1]->output[0];
    x.name = suffixed(builder, output, "dequantized");
    return quantize(builder, output, x);
}

static void add_node(npu_builder *builder, const char *op_type, const char *name,
                     const char *const *inputs)
{
    npu_build_node(builder, op_type, name, inputs, suffixed(builder, name, "output"));
}

static npu_features features(int64_t channels, int64_t side, double mean_square, bool rectified)
{
    double range = sqrt(mean_square) * (rectified ? RECTIFIED_RANGE : 2 * SIGNED_RANGE);
    return (npu_features){NULL, channels, side, (float)(range / 255), mean_square, rectified};
}

/* A seeded tensor in [-limit, limit], dequantized with a scale for each output channel. */
static const char *parameter(npu_builder *builder, const char *name, npu_dtype type,
                             npu_shape shape, double limit, const float *scales)
{
    npu_shape channels = {1, {shape.dims[0]}};
    const char *values =
        npu_build_seeded(builder, suffixed(builder, name, "quantized"), type, shape, -limit, limit);
    const char *scale =
        npu_build_tensor(builder, suffixed(builder, name, "scale"), NPU_F32, channels, scales);
    const char *zero =
        npu_build_tensor(builder, suffixed(builder, name, "zero_point"), type, channels, NULL);
    npu_build_node(builder, "DequantizeLinear", suffixed(builder, name, "DequantizeLinear"),
                   NPU_NAMES(values, scale, zero), name);
    npu_build_int(builder, "axis", 0);
    return name;
}

/* A Conv or Gemm whose sums, of `products` products each, have the mean square asked for. */
static void add_weighted(npu_builder *builder, const char *op_type, const char *name,
                         npu_features x, npu_shape weights, double products, double mean_square)
{
    int64_t channels = weights.dims[0];
    double typical = sqrt(mean_square / (products * x.mean_square)) / WEIGHT_RMS;
    float *scales = NPU_NEW(builder->scope, float, (size_t)channels);
    npu_seeded spread = {NPU_F32, builder->seeds_used++, 0.8 * typical, 1.2 * typical};
    npu_seeded_fill(scales, &spread, 0, channels);
    const char *weight = parameter(builder, npu_format(builder->scope, "%s.weight", name), NPU_I8,
                                   weights, INT8_MAX, scales);
    for (int64_t c = 0; c < channels; c++)
        scales[c] *= x.scale;
    double largest_bias = floor(BIAS_SHARE * sqrt(mean_square) / (typical * x.scale));
    const char *bias = parameter(builder, npu_format(builder->scope, "%s.bias", name), NPU_I32,
                                 (npu_shape){1, {channels}}, largest_bias, scales);
    add_node(builder, op_type, name, NPU_NAMES(x.name, weight, bias));
}

static int64_t side_after(int64_t side, int64_t stride)
{
    return (side - 1) / stride + 1;
}

static void set_window(npu_builder *builder, int64_t kernel, int64_t stride)
{
    npu_build_ints(builder, "kernel_shape", kernel, 2);
    npu_build_ints(builder, "pads", kernel / 2, 4);
    npu_build_ints(builder, "strides", stride, 2);
}

/* The mean number of a window's taps that miss the padding. */
static double taps_inside(int64_t side, int64_t kernel, int64_t stride)
{
    int64_t inside = 0;
    for (int64_t centre = 0; centre < side; centre += stride)
        for (int64_t at = centre - kernel / 2; at <= centre + kernel / 2; at++)
            inside += at >= 0 && at < side;
    double along_one_axis = (double)inside / (double)side_after(side, stride);
    return along_one_axis * along_one_axis;
}

npu_features npu_layer_image(npu_builder *builder, int64_t side)
{
    npu_build_input(builder, "input", NPU_F32, (npu_shape){4, {NPU_ONNX_SYMBOLIC, 3, side, side}});
    npu_features image = {"input_dequantized", 3, side, 2.7f / INT8_MAX, 1, false};
    return quantize(builder, "input", image);
}

npu_features npu_layer_conv(npu_builder *builder, const char *name, npu_features x,
                            npu_conv_layer layer)
{
    bool rectified = layer.output == NPU_LAYER_RELU;
    double mean_square = layer.output == NPU_LAYER_BRANCH ? 0.25 : 1;
    int64_t depth = layer.depthwise ? 1 : x.channels;
    /* Rectifying halves the mean square. */
    add_weighted(builder, "Conv", name, x,
                 (npu_shape){4, {layer.channels, depth, layer.kernel, layer.kernel}},
                 (double)depth * taps_inside(x.side, layer.kernel, layer.stride),
                 rectified ? 2 * mean_square : mean_square);
    npu_build_int(builder, "group", x.channels / depth);
    set_window(builder, layer.kernel, layer.stride);
    return finish(builder, features(layer.channels, side_after(x.side, layer.stride), mean_square,
                                    rectified));
}

npu_features npu_layer_max_pool(npu_builder *builder, const char *name, npu_features x)
{
    add_node(builder, "MaxPool", name, NPU_NAMES(x.name));
    set_window(builder, 3, 2);
    x.side = side_after(x.side, 2);
    x.mean_square *= 4; /* between 1 for a flat image and 5 for noise */
    return finish(builder, x);
}

npu_features npu_layer_add(npu_builder *builder, const char *name, npu_features branch,
                           npu_features shortcut, bool rectify)
{
    add_node(builder, "Add", name, NPU_NAMES(branch.name, shortcut.name));
    double mean_square = branch.mean_square + shortcut.mean_square;
    /* Rectifying takes half of a signed sum, but little of a branch over a rectified shortcut. */
    if (rectify)
        mean_square -= shortcut.rectified ? 0.25 * branch.mean_square : 0.5 * mean_square;
    return finish(builder, features(branch.channels, branch.side, mean_square, rectify));
}

void npu_layer_classifier(npu_builder *builder, npu_features x, int64_t classes)
{
    add_node(builder, "GlobalAveragePool", "avgpool", NPU_NAMES(x.name));
    x = finish(builder, features(x.channels, 1, x.mean_square, x.rectified));
    add_node(builder, "Flatten", "flatten", NPU_NAMES(x.name));
    x = finish(builder, x);
    npu_features logits = features(classes, 1, 4, false);
    add_weighted(builder, "Gemm", "fc", x, (npu_shape){2, {classes, x.channels}},
                 (double)x.channels, logits.mean_square);
    npu_build_int(builder, "transB", 1);
    logits.name = "logits";
    quantize(builder, "fc_output", logits);
    npu_build_output(builder, logits.name, NPU_F32, (npu_shape){2, {NPU_ONNX_SYMBOLIC, classes}});
}
