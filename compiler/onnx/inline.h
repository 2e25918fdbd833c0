/* Putting the nodes of a function or a branch in the place of the node that holds them. Their own
 * tensors and nodes get the names CALLER::NAME. The originals are never changed. */
#ifndef NPU_COMPILER_ONNX_INLINE_H
#define NPU_COMPILER_ONNX_INLINE_H

#include "compiler/onnx/import.h"

/* The same model with no calls of its own functions, in any of its graphs, and with its `sub_graph`
 * for each QuadricCustomOp. Nodes that have a kernel in `custom`, which may be NULL, stay. */
const Onnx__ModelProto *npu_inline_functions(npu_scope *scope, const Onnx__ModelProto *model,
                                             const struct npu_custom_ops *custom);

/* What replaces an If node: the nodes and initializers of one branch, and then the node itself,
 * which has no attributes and takes the branch's results as further inputs. */
typedef struct {
    const Onnx__GraphProto *graph;
    const Onnx__NodeProto *node;
} npu_branch;

/* `serial` makes the names unique. */
npu_branch npu_inline_branch(npu_scope *scope, const Onnx__NodeProto *original, bool condition,
                             size_t serial);

/* Makes such an If node valid ONNX again: both its branches pass those inputs on. Does nothing to
 * another node. */
void npu_inline_close_branch(npu_scope *scope, Onnx__NodeProto *node);

#endif
