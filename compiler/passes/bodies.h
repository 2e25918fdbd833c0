/* Opening an If, a Loop, a Scan or a SequenceMap. Its body goes between nodes that make the device
 * run it. Where shapes or sequences need it, a branch is chosen or a loop is unrolled instead. */
#ifndef NPU_COMPILER_PASSES_BODIES_H
#define NPU_COMPILER_PASSES_BODIES_H

#include "compiler/passes/opening.h"

/* Gives the nodes that take its place, which have been through inference. */
npu_nodes npu_open_body(npu_compilation *c, npu_node *node, npu_inferrer *infer);

#endif
