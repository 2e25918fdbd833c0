/* What a conversion needs to know of a model's structure. Nothing here reads a name or a weight. */
#ifndef NPU_COMPILER_CONVERT_STRUCTURE_H
#define NPU_COMPILER_CONVERT_STRUCTURE_H

#include "compiler/graph/graph.h"

/* An attention operator, or else a Softmax and a product of two tensors that vary. */
bool npu_has_attention(const npu_graph *graph);

#endif
