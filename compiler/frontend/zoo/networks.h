/* Each adds a whole network to an empty graph. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_NETWORKS_H
#define NPU_COMPILER_FRONTEND_ZOO_NETWORKS_H

#include "compiler/frontend/zoo/sizes.h"
#include "compiler/graph/build.h"

void npu_build_vit(npu_graph *graph, const npu_zoo_sizes *sizes);
void npu_build_bert(npu_graph *graph, const npu_zoo_sizes *sizes);
void npu_build_llama_decode(npu_graph *graph, const npu_zoo_sizes *sizes);

void npu_build_resnet18(npu_graph *graph);
void npu_build_resnet50(npu_graph *graph);
void npu_build_resnet8(npu_graph *graph, const npu_zoo_sizes *sizes);
void npu_build_mobilenetv1(npu_graph *graph);
void npu_build_mobilenetv2(npu_graph *graph);
void npu_build_wake_words(npu_graph *graph);
void npu_build_keyword_spotter(npu_graph *graph);
void npu_build_vgg16(npu_graph *graph);
void npu_build_autoencoder(npu_graph *graph);
void npu_build_inceptionv1(npu_graph *graph);

void npu_build_yolov5n(npu_graph *graph);
void npu_build_yolov5s(npu_graph *graph);
void npu_build_yolov5s_relu(npu_graph *graph);
void npu_build_yolov5m(npu_graph *graph);
void npu_build_yolov8n(npu_graph *graph);
void npu_build_yolov8s(npu_graph *graph);
void npu_build_yolov8m(npu_graph *graph);

#endif
