#include "compiler/frontend/zoo/qdq.h"

#include <math.h>

#include "compiler/ir/seeded.h"

#define BIAS_SHARE 0.1 /* the largest bias, over the RMS of the sum that it joins */
/* Ranges, in multiples of the RMS. */
#define RECTIFIED_RANGE 6.0
#define SIGNED_RANGE 4.5

static const npu_shape SCALAR = {0};

const char *npu_qdq_name(npu_graph *graph, const char *name, const char *suffix)
{
    return npu_format(graph->scope, "%s_%s", name, suffix);
}

/* Gives the names of the scale and the zero point. */
static void add_range(npu_graph *graph, const char *name, npu_features x, const char **scale,
                      const char **zero)
{
    int8_t zero_point = x.rectified ? INT8_MIN : 0;
    *scale = npu_build_tensor(graph, npu_qdq_name(graph, name, "scale"), NPU_F32, SCALAR, &x.scale);
    *zero = npu_build_tensor(graph, npu_qdq_name(graph, name, "zero_point"), NPU_I8, SCALAR,
                             &zero_point);
}

npu_features npu_qdq_dequantize(npu_graph *graph, const char *codes, npu_features x)
{
    const char *scale, *zero;
    add_range(graph, codes, x, &scale, &zero);
    x.name = npu_qdq_name(graph, codes, "dequantized");
    npu_build_node(graph, "DequantizeLinear", npu_qdq_name(graph, codes, "DequantizeLinear"),
                   NPU_NAMES(codes, scale, zero), x.name);
    return x;
}

npu_features npu_qdq_quantize(npu_graph *graph, const char *name, npu_features x)
{
    const char *scale, *zero, *quantized = npu_qdq_name(graph, name, "quantized");
    add_range(graph, name, x, &scale, &zero);
    npu_build_node(graph, "QuantizeLinear", npu_qdq_name(graph, name, "QuantizeLinear"),
                   NPU_NAMES(name, scale, zero), quantized);
    npu_build_node(graph, "DequantizeLinear", npu_qdq_name(graph, name, "DequantizeLinear"),
                   NPU_NAMES(quantized, scale, zero), x.name);
    return x;
}

npu_features npu_qdq_finish(npu_graph *graph, npu_features x)
{
    const char *output = npu_latest(graph)->outputs.items[0]->name;
    x.name = npu_qdq_name(graph, output, "dequantized");
    return npu_qdq_quantize(graph, output, x);
}

const char *npu_qdq_node(npu_graph *graph, const char *op_type, const char *name,
                         const char *const *inputs)
{
    const char *output = npu_qdq_name(graph, name, "output");
    npu_build_node(graph, op_type, name, inputs, output);
    return output;
}

npu_features npu_qdq_features(int64_t channels, int64_t side, double mean_square, bool rectified)
{
    double range = sqrt(mean_square) * (rectified ? RECTIFIED_RANGE : 2 * SIGNED_RANGE);
    return (npu_features){.channels = channels,
                          .side = side,
                          .scale = (float)(range / 255),
                          .mean_square = mean_square,
                          .rectified = rectified};
}

/* A seeded tensor in [-limit, limit], dequantized with a scale for each output channel. */
static const char *parameter(npu_graph *graph, const char *name, npu_dtype type, npu_shape shape,
                             double limit, const float *scales)
{
    npu_shape channels = {1, {shape.dims[0]}};
    const char *values =
        npu_build_seeded(graph, npu_qdq_name(graph, name, "quantized"), type, shape, -limit, limit);
    const char *scale =
        npu_build_tensor(graph, npu_qdq_name(graph, name, "scale"), NPU_F32, channels, scales);
    const char *zero =
        npu_build_tensor(graph, npu_qdq_name(graph, name, "zero_point"), type, channels, NULL);
    npu_build_node(graph, "DequantizeLinear", npu_qdq_name(graph, name, "DequantizeLinear"),
                   NPU_NAMES(values, scale, zero), name);
    npu_set_int(npu_latest(graph), "axis", 0);
    return name;
}

void npu_qdq_weighted(npu_graph *graph, const char *op_type, const char *name, npu_features x,
                      npu_shape weights, double products, double mean_square)
{
    int64_t channels = weights.dims[0];
    double typical = sqrt(mean_square / (products * x.mean_square)) / NPU_SEEDED_RMS;
    float *scales = NPU_NEW(graph->scope, float, (size_t)channels);
    npu_seeded spread = {NPU_F32, graph->seeds_used++, 0.8 * typical, 1.2 * typical};
    npu_seeded_fill(scales, &spread, 0, channels);
    const char *weight = parameter(graph, npu_format(graph->scope, "%s.weight", name), NPU_I8,
                                   weights, INT8_MAX, scales);
    for (int64_t c = 0; c < channels; c++)
        scales[c] *= x.scale;
    double largest_bias = floor(BIAS_SHARE * sqrt(mean_square) / (typical * x.scale));
    const char *bias = parameter(graph, npu_format(graph->scope, "%s.bias", name), NPU_I32,
                                 (npu_shape){1, {channels}}, largest_bias, scales);
    npu_qdq_node(graph, op_type, name, NPU_NAMES(x.name, weight, bias));
}
