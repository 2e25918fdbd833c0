/* Scatters that combine the updates of one element. */
#ifndef NPU_COMPILER_OPS_KIT_SCATTER_REDUCE_H
#define NPU_COMPILER_OPS_KIT_SCATTER_REDUCE_H

#include "compiler/lower/value.h"

typedef enum {
    NPU_SCATTER_REPLACES,
    NPU_SCATTER_ADDS,
    NPU_SCATTER_MULTIPLIES,
    NPU_SCATTER_MAXIMIZES,
    NPU_SCATTER_MINIMIZES,
    NPU_SCATTER_AVERAGES,
} npu_scatter_reduction;

/* The int32 indices are in range and broadcast to the updates, which have the data's size on the
 * other axes. `reduction` does not replace. */
npu_value *npu_ops_scatter_reduce(npu_lowering *l, npu_value *data, npu_value *indices,
                                  npu_value *updates, int axis, npu_scatter_reduction reduction);

#endif
