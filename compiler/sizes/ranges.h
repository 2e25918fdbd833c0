/* What the graph says of the values that a tensor can have. */
#ifndef NPU_COMPILER_SIZES_RANGES_H
#define NPU_COMPILER_SIZES_RANGES_H

#include "compiler/lower/term.h"

/* Holds all its elements but a NaN. Either end may be infinite. */
npu_bounds npu_edge_range(npu_edge *edge);

#endif
