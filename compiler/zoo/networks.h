/* Each adds a whole network to an empty builder. */
#ifndef NPU_COMPILER_ZOO_NETWORKS_H
#define NPU_COMPILER_ZOO_NETWORKS_H

#include "compiler/zoo/builder.h"

void npu_build_resnet18(npu_builder *builder);
void npu_build_resnet50(npu_builder *builder);
void npu_build_mobilenetv2(npu_builder *builder);

#endif
