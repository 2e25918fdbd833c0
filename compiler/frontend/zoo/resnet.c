/* ResNets with torchvision's shapes and names, and batch normalization folded in. */
#include "compiler/frontend/zoo/layers.h"
#include "compiler/frontend/zoo/networks.h"

enum { STAGES = 4 };

typedef struct {
    npu_graph *graph;
    const char *name;
    int64_t width, stride;
} block;

typedef npu_features branch(const block *b, npu_features x);

static npu_features conv(const block *b, const char *part, npu_features x, int64_t channels,
                         int64_t kernel, int64_t stride, npu_layer_output output)
{
    return npu_layer_conv(b->graph, npu_format(b->graph->scope, "%s.%s", b->name, part), x,
                          (npu_conv_layer){channels, kernel, stride, .output = output});
}

static npu_features basic(const block *b, npu_features x)
{
    x = conv(b, "conv1", x, b->width, 3, b->stride, NPU_LAYER_RELU);
    return conv(b, "conv2", x, b->width, 3, 1, NPU_LAYER_BRANCH);
}

static npu_features bottleneck(const block *b, npu_features x)
{
    x = conv(b, "conv1", x, b->width, 1, 1, NPU_LAYER_RELU);
    x = conv(b, "conv2", x, b->width, 3, b->stride, NPU_LAYER_RELU);
    return conv(b, "conv3", x, 4 * b->width, 1, 1, NPU_LAYER_BRANCH);
}

static npu_features residual(const block *b, npu_features x, branch *build_branch)
{
    npu_features y = build_branch(b, x);
    if (y.channels != x.channels || y.side != x.side)
        x = conv(b, "downsample", x, y.channels, 1, b->stride, NPU_LAYER_LINEAR);
    return npu_layer_add(b->graph, npu_format(b->graph->scope, "%s.add", b->name), y, x, true);
}

static void resnet(npu_graph *graph, branch *build_branch, const int blocks[STAGES])
{
    npu_features x = npu_layer_image(graph, 224);
    x = npu_layer_conv(graph, "conv1", x, (npu_conv_layer){64, 7, 2, .output = NPU_LAYER_RELU});
    x = npu_layer_max_pool(graph, "maxpool", x, 3, 2, 4);
    for (int stage = 0; stage < STAGES; stage++)
        for (int i = 0; i < blocks[stage]; i++) {
            block b = {graph, npu_format(graph->scope, "layer%d.%d", stage + 1, i), 64 << stage,
                       stage > 0 && i == 0 ? 2 : 1};
            x = residual(&b, x, build_branch);
        }
    npu_layer_classifier(graph, x, 1000);
}

/* MLPerf Tiny's, for CIFAR-10. */
void npu_build_resnet8(npu_graph *graph, const npu_zoo_sizes *sizes)
{
    npu_features x = npu_layer_image(graph, 32);
    x = npu_layer_conv(graph, "conv1", x,
                       (npu_conv_layer){sizes->hidden, 3, 1, .output = NPU_LAYER_RELU});
    for (int stage = 0; stage < 3; stage++) {
        block b = {graph, npu_format(graph->scope, "layer%d", stage + 1), sizes->hidden << stage,
                   stage ? 2 : 1};
        x = residual(&b, x, basic);
    }
    npu_layer_classifier(graph, x, 10);
}

void npu_build_resnet18(npu_graph *graph)
{
    resnet(graph, basic, (const int[]){2, 2, 2, 2});
}

void npu_build_resnet50(npu_graph *graph)
{
    resnet(graph, bottleneck, (const int[]){3, 4, 6, 3});
}
