/* Networks that are one chain of layers. */
#include "base/math.h"
#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"

void npu_build_vgg16(npu_graph *graph)
{
    static const struct {
        int channels, layers;
    } stages[] = {{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}};
    npu_features x = npu_layer_image(graph, 224);
    for (size_t i = 0; i < NPU_COUNT(stages); i++) {
        for (int layer = 1; layer <= stages[i].layers; layer++)
            x = npu_layer_conv(
                graph, npu_format(graph->scope, "conv%zu_%d", i + 1, layer), x,
                (npu_conv_layer){stages[i].channels, 3, 1, .output = NPU_LAYER_RELU});
        x = npu_layer_max_pool(graph, npu_format(graph->scope, "pool%zu", i + 1), x, 2, 2, 1.5);
    }
    x = npu_layer_dense(graph, "fc6", npu_layer_flatten(graph, x), 4096);
    npu_layer_logits(graph, npu_layer_dense(graph, "fc7", x, 4096), 1000);
}

void npu_build_autoencoder(npu_graph *graph)
{
    enum { FEATURES = 640 };
    static const int widths[] = {128, 128, 128, 128, 8, 128, 128, 128, 128};
    npu_features x = npu_layer_input(graph, (npu_shape){2, {NPU_OPEN, FEATURES}}, 1);
    for (size_t i = 0; i < NPU_COUNT(widths); i++)
        x = npu_layer_dense(graph, npu_format(graph->scope, "dense%zu", i), x, widths[i]);
    npu_layer_logits(graph, x, FEATURES);
}
