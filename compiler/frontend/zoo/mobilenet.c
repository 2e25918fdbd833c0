/* MobileNetV2 with torchvision's shapes, and batch normalization folded in. */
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
