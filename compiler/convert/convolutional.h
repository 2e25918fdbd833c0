/* The parts of a transformer that are convolutional networks, and can be quantized as those are. */
#ifndef NPU_COMPILER_CONVERT_CONVOLUTIONAL_H
#define NPU_COMPILER_CONVERT_CONVOLUTIONAL_H

#include "compiler/graph/graph.h"

/* By node: whether it is a convolution that feeds another or is fed by one, or is on the way.
 * None is, if those have few of the model's MACs. */
const bool *npu_find_convolutional_parts(const npu_graph *graph);

#endif
