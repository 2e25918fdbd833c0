/* The names that a model gives to its open dimensions. */
#ifndef NPU_COMPILER_GRAPH_NAMED_SHAPE_H
#define NPU_COMPILER_GRAPH_NAMED_SHAPE_H

#include "base/scope.h"
#include "base/tensor.h"

/* "1x3x224x224", or "[batch, 3, ?, width]" if an open dimension has a name. `names` is as in a
 * declaration, or NULL. */
const char *npu_named_shape_text(npu_scope *scope, const npu_shape *shape,
                                 const char *const *names);

#endif
