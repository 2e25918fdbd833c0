/* Networks of depthwise convolutions, with batch normalization folded in. */
#include "base/math.h"
#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"

typedef struct {
    int expansion, channels, blocks, stride;
} stage;

static const stage STAGES[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                               {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};

static const char *name_of(npu_graph *graph, int block, const char *part)
{
    return npu_format(graph->scope, "features.%d.%s", block, part);
}

static npu_features inverted_residual(npu_graph *graph, int block, npu_features x, const stage *s,
                                      int stride)
{
    bool shortcut = stride == 1 && x.channels == s->channels;
    int64_t hidden = x.channels * s->expansion;
    npu_features y = x;
    if (s->expansion > 1)
        y = npu_layer_conv(graph, name_of(graph, block, "expand"), y,
                           (npu_conv_layer){hidden, 1, 1, .output = NPU_LAYER_RELU});
    y = npu_layer_conv(graph, name_of(graph, block, "depthwise"), y,
                       (npu_conv_layer){hidden, 3, stride, NPU_LAYER_RELU, .depthwise = true});
    npu_layer_output output = shortcut ? NPU_LAYER_BRANCH : NPU_LAYER_LINEAR;
    y = npu_layer_conv(graph, name_of(graph, block, "project"), y,
                       (npu_conv_layer){s->channels, 1, 1, .output = output});
    return shortcut ? npu_layer_add(graph, name_of(graph, block, "add"), y, x, false) : y;
}

static npu_features separable(npu_graph *graph, int block, npu_features x, int64_t channels,
                              int stride)
{
    x = npu_layer_conv(graph, name_of(graph, block, "depthwise"), x,
                       (npu_conv_layer){x.channels, 3, stride, NPU_LAYER_RELU, .depthwise = true});
    return npu_layer_conv(graph, name_of(graph, block, "pointwise"), x,
                          (npu_conv_layer){channels, 1, 1, .output = NPU_LAYER_RELU});
}

static void mobilenetv1(npu_graph *graph, int64_t side, int64_t width, int64_t classes)
{
    static const int strides[] = {1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1};
    npu_features x = npu_layer_conv(graph, name_of(graph, 0, "conv"), npu_layer_image(graph, side),
                                    (npu_conv_layer){width, 3, 2, .output = NPU_LAYER_RELU});
    for (int i = 0; i < (int)NPU_COUNT(strides); i++)
        x = separable(graph, i + 1, x, x.channels * (i ? strides[i] : 2), strides[i]);
    npu_layer_classifier(graph, x, classes);
}

void npu_build_mobilenetv1(npu_graph *graph)
{
    mobilenetv1(graph, 224, 32, 1000);
}

void npu_build_wake_words(npu_graph *graph)
{
    mobilenetv1(graph, 96, 8, 2);
}

void npu_build_keyword_spotter(npu_graph *graph)
{
    enum { CHANNELS = 64, SIDE = 11 /* of a square as large as the 25x5 map */ };
    npu_features x = npu_layer_input(graph, (npu_shape){4, {NPU_OPEN, 1, 49, 10}}, 2 * SIDE);
    npu_qdq_weighted(graph, "Conv", name_of(graph, 0, "conv"), x,
                     (npu_shape){4, {CHANNELS, 1, 10, 4}}, 10 * 4, 2);
    npu_set_dims(npu_latest(graph), "pads", NPU_DIMS(4, 1, 5, 1));
    npu_set_dims(npu_latest(graph), "strides", NPU_DIMS(2, 2));
    x = npu_qdq_finish(graph, npu_qdq_features(CHANNELS, SIDE, 1, true));
    for (int block = 1; block <= 4; block++)
        x = separable(graph, block, x, CHANNELS, 1);
    npu_layer_classifier(graph, x, 12);
}

/* With torchvision's shapes. */
void npu_build_mobilenetv2(npu_graph *graph)
{
    int block = 0;
    npu_features x = npu_layer_image(graph, 224);
    x = npu_layer_conv(graph, name_of(graph, block++, "conv"), x,
                       (npu_conv_layer){32, 3, 2, .output = NPU_LAYER_RELU});
    for (const stage *s = STAGES; s < STAGES + NPU_COUNT(STAGES); s++)
        for (int i = 0; i < s->blocks; i++)
            x = inverted_residual(graph, block++, x, s, i == 0 ? s->stride : 1);
    x = npu_layer_conv(graph, name_of(graph, block, "conv"), x,
                       (npu_conv_layer){1280, 1, 1, .output = NPU_LAYER_RELU});
    npu_layer_classifier(graph, x, 1000);
}
