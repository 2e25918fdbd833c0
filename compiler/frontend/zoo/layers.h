/* Layers of image classifiers. As in ONNX Runtime's quantizer, a ReLU or ReLU6 has no node: the
 * range of the quantization after it does its work. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_LAYERS_H
#define NPU_COMPILER_FRONTEND_ZOO_LAYERS_H

#include "compiler/frontend/zoo/qdq.h"

typedef enum {
    NPU_LAYER_RELU, /* with a range of 0 to 6, so also a ReLU6 */
    NPU_LAYER_LINEAR,
    NPU_LAYER_BRANCH, /* linear and weaker, to be added to a shortcut */
} npu_layer_output;

/* Padded by half its kernel. */
typedef struct {
    int64_t channels, kernel, stride;
    npu_layer_output output;
    bool depthwise;
} npu_conv_layer;

/* The graph's float input, with the range of a normalized photograph. */
npu_features npu_layer_image(npu_graph *graph, int64_t side);
npu_features npu_layer_conv(npu_graph *graph, const char *name, npu_features x,
                            npu_conv_layer layer);
/* 3x3, with stride 2. */
npu_features npu_layer_max_pool(npu_graph *graph, const char *name, npu_features x);
npu_features npu_layer_add(npu_graph *graph, const char *name, npu_features branch,
                           npu_features shortcut, bool rectify);
/* An average over the map and a fully connected layer, to the graph's float output. */
void npu_layer_classifier(npu_graph *graph, npu_features x, int64_t classes);

#endif
