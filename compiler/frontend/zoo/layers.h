/* Layers of convolutional networks. As in ONNX Runtime's quantizer, a ReLU or ReLU6 has no node:
 * the range of the quantization after it does its work. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_LAYERS_H
#define NPU_COMPILER_FRONTEND_ZOO_LAYERS_H

#include "compiler/frontend/zoo/qdq.h"

typedef enum {
    NPU_LAYER_RELU, /* with a range of 0 to 6, so also a ReLU6 */
    NPU_LAYER_LINEAR,
    NPU_LAYER_BRANCH, /* linear and weaker, to be added to a shortcut */
    NPU_LAYER_SILU,
} npu_layer_output;

/* Padded so that only the stride shrinks the map. */
typedef struct {
    int64_t channels, kernel, stride;
    npu_layer_output output;
    bool depthwise;
} npu_conv_layer;

/* The graph's float input, with the range of a normalized photograph. */
npu_features npu_layer_image(npu_graph *graph, int64_t side);
/* The same for any shape. A sample is then taken for a square map, or without a side for a row. */
npu_features npu_layer_input(npu_graph *graph, npu_shape shape, int64_t side);
npu_features npu_layer_conv(npu_graph *graph, const char *name, npu_features x,
                            npu_conv_layer layer);
/* `gain` is of the mean square: from 1 for a flat map to 5 for 3x3 of noise. */
npu_features npu_layer_max_pool(npu_graph *graph, const char *name, npu_features x, int64_t kernel,
                                int64_t stride, double gain);
/* Along the channels. */
npu_features npu_layer_concat(npu_graph *graph, const char *name, const npu_features *parts,
                              size_t count);
/* Gives a row of all the map's elements. */
npu_features npu_layer_flatten(npu_graph *graph, npu_features x);
/* Fully connected, and rectified. */
npu_features npu_layer_dense(npu_graph *graph, const char *name, npu_features x, int64_t channels);
/* Fully connected, to the graph's float output. */
void npu_layer_logits(npu_graph *graph, npu_features x, int64_t classes);
npu_features npu_layer_add(npu_graph *graph, const char *name, npu_features branch,
                           npu_features shortcut, bool rectify);
/* An average over the map and then the logits. */
void npu_layer_classifier(npu_graph *graph, npu_features x, int64_t classes);

#endif
