/* ResNets with torchvision's shapes and names, and batch normalization folded in. */
#include "compiler/zoo/layers.h"
#include "compiler/zoo/networks.h"

enum { STAGES = 4 };

typedef struct {
    npu_builder *builder;
    const char *name;
    int64_t width, stride;
} block;

typedef npu_features branch(const block *b, npu_features x);

static npu_features conv(const block *b, const char *part, npu_features x, int64_t channels,
                         int64_t kernel, int64_t stride, npu_layer_output output)
{
    return npu_layer_conv(b->builder, npu_format(b->builder->scope, "%s.%s", b->name, part), x,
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
    return npu_layer_add(b->builder, npu_format(b->builder->scope, "%s.add", b->name), y, x, true);
}

static void resnet(npu_builder *builder, branch *build_branch, const int blocks[STAGES])
{
    npu_features x = npu_layer_image(builder, 224);
    x = npu_layer_conv(builder, "conv1", x, (npu_conv_layer){64, 7, 2, .output = NPU_LAYER_RELU});
    x = npu_layer_max_pool(builder, "maxpool", x);
    for (int stage = 0; stage < STAGES; stage++)
        for (int i = 0; i < blocks[stage]; i++) {
            block b = {builder, npu_format(builder->scope, "layer%d.%d", stage + 1, i), 64 << stage,
                       stage > 0 && i == 0 ? 2 : 1};
            x = residual(&b, x, build_branch);
        }
    npu_layer_classifier(builder, x, 1000);
}

void npu_build_resnet18(npu_builder *builder)
{
    resnet(builder, basic, (const int[]){2, 2, 2, 2});
}

void npu_build_resnet50(npu_builder *builder)
{
    resnet(builder, bottleneck, (const int[]){3, 4, 6, 3});
}
