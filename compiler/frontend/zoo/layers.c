#include "compiler/frontend/zoo/layers.h"

#include <math.h>

static int64_t side_after(int64_t side, int64_t stride)
{
    return (side - 1) / stride + 1;
}

static void set_window(npu_graph *graph, int64_t kernel, int64_t stride)
{
    int64_t pad = (kernel - 1) / 2;
    npu_set_dims(npu_latest(graph), "kernel_shape", NPU_DIMS(kernel, kernel));
    npu_set_dims(npu_latest(graph), "pads", NPU_DIMS(pad, pad, pad, pad));
    npu_set_dims(npu_latest(graph), "strides", NPU_DIMS(stride, stride));
}

/* The mean number of a window's taps that miss the padding. */
static double taps_inside(int64_t side, int64_t kernel, int64_t stride)
{
    int64_t inside = 0;
    for (int64_t centre = 0; centre < side; centre += stride)
        for (int64_t at = centre - (kernel - 1) / 2; at <= centre + kernel / 2; at++)
            inside += at >= 0 && at < side;
    double along_one_axis = (double)inside / (double)side_after(side, stride);
    return along_one_axis * along_one_axis;
}

npu_features npu_layer_input(npu_graph *graph, npu_shape shape, int64_t side)
{
    npu_build_input(graph, "input", NPU_F32, shape);
    npu_features image = {.name = "input_dequantized",
                          .channels = shape.dims[1],
                          .side = side,
                          .scale = 2.7f / INT8_MAX,
                          .mean_square = 1};
    return npu_qdq_quantize(graph, "input", image);
}

npu_features npu_layer_image(npu_graph *graph, int64_t side)
{
    return npu_layer_input(graph, (npu_shape){4, {NPU_OPEN, 3, side, side}}, side);
}

/* As exporters write it: x times its sigmoid. */
static npu_features silu(npu_graph *graph, const char *name, npu_features x)
{
    npu_qdq_node(graph, "Sigmoid", npu_format(graph->scope, "%s.sigmoid", name), NPU_NAMES(x.name));
    npu_features gate =
        npu_qdq_finish(graph, (npu_features){.scale = 1.0f / UINT8_MAX, .rectified = true});
    npu_qdq_node(graph, "Mul", npu_format(graph->scope, "%s.silu", name),
                 NPU_NAMES(x.name, gate.name));
    return npu_qdq_finish(graph, npu_qdq_features(x.channels, x.side, x.mean_square / 2, false));
}

npu_features npu_layer_conv(npu_graph *graph, const char *name, npu_features x,
                            npu_conv_layer layer)
{
    bool rectified = layer.output == NPU_LAYER_RELU;
    /* A SiLU of large values halves their mean square, as a ReLU does. */
    double mean_square = layer.output == NPU_LAYER_BRANCH ? 0.25
                         : layer.output == NPU_LAYER_SILU ? 16
                                                          : 1;
    int64_t depth = layer.depthwise ? 1 : x.channels;
    /* Rectifying halves the mean square. */
    npu_qdq_weighted(graph, "Conv", name, x,
                     (npu_shape){4, {layer.channels, depth, layer.kernel, layer.kernel}},
                     (double)depth * taps_inside(x.side, layer.kernel, layer.stride),
                     rectified ? 2 * mean_square : mean_square);
    npu_set_int(npu_latest(graph), "group", x.channels / depth);
    set_window(graph, layer.kernel, layer.stride);
    x = npu_qdq_finish(graph, npu_qdq_features(layer.channels, side_after(x.side, layer.stride),
                                               mean_square, rectified));
    return layer.output == NPU_LAYER_SILU ? silu(graph, name, x) : x;
}

npu_features npu_layer_max_pool(npu_graph *graph, const char *name, npu_features x, int64_t kernel,
                                int64_t stride, double gain)
{
    npu_qdq_node(graph, "MaxPool", name, NPU_NAMES(x.name));
    set_window(graph, kernel, stride);
    x.side = side_after(x.side, stride);
    x.mean_square *= gain;
    return npu_qdq_finish(graph, x);
}

npu_features npu_layer_add(npu_graph *graph, const char *name, npu_features branch,
                           npu_features shortcut, bool rectify)
{
    npu_qdq_node(graph, "Add", name, NPU_NAMES(branch.name, shortcut.name));
    double mean_square = branch.mean_square + shortcut.mean_square;
    /* Rectifying takes half of a signed sum, but little of a branch over a rectified shortcut. */
    if (rectify)
        mean_square -= shortcut.rectified ? 0.25 * branch.mean_square : 0.5 * mean_square;
    return npu_qdq_finish(graph,
                          npu_qdq_features(branch.channels, branch.side, mean_square, rectify));
}

npu_features npu_layer_concat(npu_graph *graph, const char *name, const npu_features *parts,
                              size_t count)
{
    const char **names = NPU_NEW(graph->scope, const char *, count + 1);
    npu_features whole = {.side = parts[0].side, .rectified = parts[0].rectified};
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = parts[i].name;
        whole.channels += parts[i].channels;
        whole.scale = fmaxf(whole.scale, parts[i].scale);
        squares += parts[i].mean_square * (double)parts[i].channels;
    }
    whole.mean_square = squares / (double)whole.channels;
    npu_qdq_node(graph, "Concat", name, names);
    npu_set_int(npu_latest(graph), "axis", 1);
    return npu_qdq_finish(graph, whole);
}

npu_features npu_layer_flatten(npu_graph *graph, npu_features x)
{
    npu_qdq_node(graph, "Flatten", "flatten", NPU_NAMES(x.name));
    x.channels *= x.side * x.side;
    x.side = 1;
    return npu_qdq_finish(graph, x);
}

static void connect_fully(npu_graph *graph, const char *name, npu_features x, int64_t channels,
                          double mean_square)
{
    npu_qdq_weighted(graph, "Gemm", name, x, (npu_shape){2, {channels, x.channels}},
                     (double)x.channels, mean_square);
    npu_set_int(npu_latest(graph), "transB", 1);
}

npu_features npu_layer_dense(npu_graph *graph, const char *name, npu_features x, int64_t channels)
{
    connect_fully(graph, name, x, channels, 2);
    return npu_qdq_finish(graph, npu_qdq_features(channels, 1, 1, true));
}

void npu_layer_logits(npu_graph *graph, npu_features x, int64_t classes)
{
    npu_features logits = npu_qdq_features(classes, 1, 4, false);
    connect_fully(graph, "fc", x, classes, logits.mean_square);
    logits.name = "logits";
    npu_qdq_quantize(graph, "fc_output", logits);
    npu_build_output(graph, logits.name, NPU_F32, (npu_shape){2, {NPU_OPEN, classes}});
}

void npu_layer_classifier(npu_graph *graph, npu_features x, int64_t classes)
{
    npu_qdq_node(graph, "GlobalAveragePool", "avgpool", NPU_NAMES(x.name));
    x = npu_qdq_finish(graph, npu_qdq_features(x.channels, 1, x.mean_square, x.rectified));
    npu_layer_logits(graph, npu_layer_flatten(graph, x), classes);
}
