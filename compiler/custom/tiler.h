/* The question that a node puts to its kernel's tiling library. */
#ifndef NPU_COMPILER_CUSTOM_TILER_H
#define NPU_COMPILER_CUSTOM_TILER_H

#include "compiler/custom/custom_ops.h"

/* Mixes it into the hash. */
const npu_ir_tiler *npu_custom_tiler(const npu_node *node, uint64_t *hash);

#endif
