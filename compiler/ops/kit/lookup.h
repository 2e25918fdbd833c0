/* Reading and writing by index. */
#ifndef NPU_COMPILER_OPS_KIT_LOOKUP_H
#define NPU_COMPILER_OPS_KIT_LOOKUP_H

#include "compiler/lower/operator.h"
#include "compiler/lower/view.h"

/* Whether anything that it reads has a stride along the axis; with `backwards`, a negative one. */
bool npu_ops_moves_along(npu_lowering *l, const npu_value *x, int axis, bool backwards);

/* As ONNX's Gather and GatherElements, for int32 indices. One outside [0, size) reads 0. */
npu_value *npu_ops_gather(npu_lowering *l, npu_value *data, npu_value *indices, int axis);
npu_value *npu_ops_gather_elements(npu_lowering *l, npu_value *data, npu_value *indices, int axis);

/* As ScatterElements, for int32 indices that broadcast to the updates. One outside writes nothing.
 */
npu_value *npu_ops_scatter(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                           int axis);

/* With batch dimensions, `axis` is the one after them. */
npu_value *npu_ops_gather_batched(npu_lowering *l, npu_value *data, npu_value *indices, int axis,
                                  int batch);

/* The data's axes, with `axis` replaced by those of the indices. The first `batch` are shared. */
npu_shape npu_gathered_shape(npu_scope *scope, npu_walk *walk, const npu_shape *data, int axis,
                             const npu_shape *indices, int batch);

#endif
