/* Each adds a whole network to an empty graph. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_NETWORKS_H
#define NPU_COMPILER_FRONTEND_ZOO_NETWORKS_H

#include "compiler/graph/build.h"

/* The sizes that a user may set, with their limits. A network has those with a default. */
// clang-format off
#define NPU_ZOO_SIZES(X)                                                                           \
    X(layers, 256) X(hidden, 16384) X(heads, 256) X(kv_heads, 256) X(mlp, 65536) X(vocab, 262144)  \
    X(image, 2048) X(tokens, 16384) X(context, 1048576)
// clang-format on

typedef struct {
#define NPU_ZOO_SIZE(name, most) int64_t name;
    NPU_ZOO_SIZES(NPU_ZOO_SIZE)
#undef NPU_ZOO_SIZE
} npu_zoo_sizes;

void npu_build_vit(npu_graph *graph, const npu_zoo_sizes *sizes);
void npu_build_bert(npu_graph *graph, const npu_zoo_sizes *sizes);
void npu_build_llama_decode(npu_graph *graph, const npu_zoo_sizes *sizes);

void npu_build_resnet18(npu_graph *graph);
void npu_build_resnet50(npu_graph *graph);
void npu_build_mobilenetv2(npu_graph *graph);

#endif
