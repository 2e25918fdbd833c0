/* GoogLeNet as its paper has it, less the response normalization and the training heads. */
#include "base/math.h"
#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"

typedef struct {
    const char *name;
    int direct, reduce3, wide3, reduce5, wide5, pooled;
    bool halves_first;
} module;

static const module MODULES[] = {{"inception3a", 64, 96, 128, 16, 32, 32, true},
                                 {"inception3b", 128, 128, 192, 32, 96, 64, false},
                                 {"inception4a", 192, 96, 208, 16, 48, 64, true},
                                 {"inception4b", 160, 112, 224, 24, 64, 64, false},
                                 {"inception4c", 128, 128, 256, 24, 64, 64, false},
                                 {"inception4d", 112, 144, 288, 32, 64, 64, false},
                                 {"inception4e", 256, 160, 320, 32, 128, 128, false},
                                 {"inception5a", 256, 160, 320, 32, 128, 128, true},
                                 {"inception5b", 384, 192, 384, 48, 128, 128, false}};

static const char *name_of(npu_graph *graph, const module *m, const char *part)
{
    return npu_format(graph->scope, "%s.%s", m->name, part);
}

static npu_features conv(npu_graph *graph, const char *name, npu_features x, int channels,
                         int kernel)
{
    return npu_layer_conv(graph, name, x,
                          (npu_conv_layer){channels, kernel, 1, .output = NPU_LAYER_RELU});
}

static npu_features inception(npu_graph *graph, const module *m, npu_features x)
{
    if (m->halves_first)
        x = npu_layer_max_pool(graph, name_of(graph, m, "halve"), x, 3, 2, 1.5);
    npu_features branches[4];
    branches[0] = conv(graph, name_of(graph, m, "1x1"), x, m->direct, 1);
    branches[1] = conv(graph, name_of(graph, m, "3x3_reduce"), x, m->reduce3, 1);
    branches[1] = conv(graph, name_of(graph, m, "3x3"), branches[1], m->wide3, 3);
    branches[2] = conv(graph, name_of(graph, m, "5x5_reduce"), x, m->reduce5, 1);
    branches[2] = conv(graph, name_of(graph, m, "5x5"), branches[2], m->wide5, 5);
    branches[3] = npu_layer_max_pool(graph, name_of(graph, m, "pool"), x, 3, 1, 1.5);
    branches[3] = conv(graph, name_of(graph, m, "pool_proj"), branches[3], m->pooled, 1);
    return npu_layer_concat(graph, name_of(graph, m, "concat"), branches, NPU_COUNT(branches));
}

void npu_build_inceptionv1(npu_graph *graph)
{
    npu_features x = npu_layer_image(graph, 224);
    x = npu_layer_conv(graph, "conv1", x, (npu_conv_layer){64, 7, 2, .output = NPU_LAYER_RELU});
    x = npu_layer_max_pool(graph, "pool1", x, 3, 2, 4);
    x = conv(graph, "conv3", conv(graph, "conv2", x, 64, 1), 192, 3);
    for (size_t i = 0; i < NPU_COUNT(MODULES); i++)
        x = inception(graph, &MODULES[i], x);
    npu_layer_classifier(graph, x, 1000);
}
