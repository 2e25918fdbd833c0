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
void npu_build_mobilenetv2(npu_graph *graph);

#endif
