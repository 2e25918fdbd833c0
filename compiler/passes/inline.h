/* Copying the nodes of functions and subgraphs into the graph. */
#ifndef NPU_COMPILER_PASSES_INLINE_H
#define NPU_COMPILER_PASSES_INLINE_H

#include "compiler/passes/compilation.h"

npu_pass_fn npu_inline_functions;

typedef struct {
    const npu_graph *body; /* in order */
    const char *prefix;    /* of its names */
    npu_edge *const *inputs;
    npu_edge **weights; /* by the body's tensors: earlier copies, to which these are added */
    /* What stands for a tensor of the graph. NULL for the tensor itself. */
    npu_edge *(*capture)(npu_edge *outer, void *user);
    void *user;
} npu_body_copy;

/* Appends the nodes to `nodes`, and gives the outputs. */
npu_edges npu_copy_body(npu_compilation *c, const npu_body_copy *how, npu_nodes *nodes);

#endif
